"""The tables of Apache Sedona's SpatialBench, and twelve queries that mean what its do.

The queries are written for PostGIS, on columns of geometry.  The peers get the same
text, except where a query has a dialect for them.  Distances are in degrees.
"""

from dataclasses import dataclass, field

DECIMAL = "numeric(15, 2)"
POINT = "geometry(Point, 4326)"

# The columns in the order of the CSV files.  The first is the primary key.
TABLES = {
    "customer": {"c_custkey": "bigint", "c_name": "text", "c_address": "text",
                 "c_region": "text", "c_nation": "text", "c_phone": "text"},
    "building": {"b_buildingkey": "bigint", "b_name": "text",
                 "b_boundary": "geometry(Polygon, 4326)"},
    "trip": {"t_tripkey": "bigint", "t_custkey": "bigint", "t_driverkey": "bigint",
             "t_vehiclekey": "bigint", "t_pickuptime": "timestamp",
             "t_dropofftime": "timestamp", "t_fare": DECIMAL, "t_tip": DECIMAL,
             "t_totalamount": DECIMAL, "t_distance": DECIMAL,
             "t_pickuploc": POINT, "t_dropoffloc": POINT},
    "zone": {"z_zonekey": "bigint", "z_name": "text",
             "z_boundary": "geometry(Geometry, 4326)"},
}

SEDONA = "POINT(-111.761 34.8697)"
TOWN = ("POLYGON((-111.906 34.7347, -111.616 34.7347, -111.616 35.0047, "
        "-111.906 35.0047, -111.906 34.7347))")
REGION = ("POLYGON((-112.211 34.4197, -111.311 34.4197, -111.311 35.3197, "
          "-112.211 35.3197, -112.211 34.4197))")


def shape_columns(table: str) -> list[str]:
    return [name for name, kind in TABLES[table].items() if kind.startswith("geometry")]


@dataclass
class TaxiQuery:
    name: str
    sql: str
    # Whether it counts towards the targets for spatial joins
    is_join: bool = False
    # A result of very many rows stays in each engine, as the table `result`, and
    # these sums over it are compared.
    sums: str | None = None
    # The seconds after which any engine is stopped, at scale factor 1 or below
    limit: float = 30
    # A B-tree that a PostGIS user would make for it.  It is also timed without.
    btree: str | None = None
    # The text for a peer, or None if that cannot run the query
    dialects: dict[str, str | None] = field(default_factory=dict)

    @property
    def digest(self) -> str | None:
        return self.sums and f"SELECT count(*), {self.sums} FROM result"

    def text(self, peer: str | None, home_zone: str) -> str | None:
        """`home_zone` is the quoted name of the zone that Sedona lies in."""
        sql = self.dialects.get(peer, self.sql) if peer else self.sql
        srid = "" if peer else ", 4326"
        shapes = {name: f"ST_GeomFromText('{text}'{srid})" for name, text in
                  (("sedona", SEDONA), ("town", TOWN), ("region", REGION))}
        return sql and sql.format(home_zone=home_zone, **shapes)


HULLS = """
    SELECT c_custkey, c_name, date_trunc('month', t_pickuptime) AS pickup_month,
           ST_Area(ST_ConvexHull(%s)) AS area, count(*) AS trips
    FROM customer JOIN trip ON t_custkey = c_custkey
    GROUP BY c_custkey, c_name, pickup_month HAVING count(*) > 5
    ORDER BY trips DESC, c_custkey"""

QUERIES = [
    TaxiQuery("Q1 pickups near a point", """
        SELECT t_tripkey, ST_X(t_pickuploc) AS x, ST_Y(t_pickuploc) AS y, t_pickuptime,
               ST_Distance(t_pickuploc, {sedona}) AS distance
        FROM trip WHERE ST_DWithin(t_pickuploc, {sedona}, 0.45)
        ORDER BY distance, t_tripkey"""),
    TaxiQuery("Q2 pickups in one zone", """
        SELECT count(*) FROM trip
        WHERE ST_Intersects(t_pickuploc, (SELECT z_boundary FROM zone
                                          WHERE z_name = {home_zone} LIMIT 1))"""),
    TaxiQuery("Q3 pickups near a box, by month", """
        SELECT date_trunc('month', t_pickuptime) AS pickup_month, count(*),
               avg(t_distance), avg(t_dropofftime - t_pickuptime), avg(t_fare)
        FROM trip WHERE ST_DWithin(t_pickuploc, {town}, 0.045)
        GROUP BY pickup_month ORDER BY pickup_month"""),
    TaxiQuery("Q4 zones of the best tips", """
        SELECT z_zonekey, z_name, count(*) AS trips
        FROM (SELECT t_pickuploc FROM trip
              ORDER BY t_tip DESC, t_tripkey LIMIT 1000) best
        JOIN zone ON ST_Within(t_pickuploc, z_boundary)
        GROUP BY z_zonekey, z_name ORDER BY trips DESC, z_zonekey""",
              is_join=True, btree="trip (t_tip DESC, t_tripkey)"),
    TaxiQuery("Q5 hulls of customers' months", HULLS % "ST_Collect(t_dropoffloc)",
              sums="sum(c_custkey), sum(area), sum(trips)", limit=60,
              dialects={"SedonaDB": HULLS % "ST_Collect_Agg(t_dropoffloc)",
                        "DuckDB": HULLS % "ST_Collect(list(t_dropoffloc))"}),
    # No province fits inside the box, so this takes those that meet it.
    TaxiQuery("Q6 pickups of the zones in a box", """
        SELECT z_zonekey, z_name, count(*) AS trips, avg(t_totalamount),
               avg(t_dropofftime - t_pickuptime)
        FROM zone JOIN trip ON ST_Within(t_pickuploc, z_boundary)
        WHERE ST_Intersects({region}, z_boundary)
        GROUP BY z_zonekey, z_name ORDER BY trips DESC, z_zonekey""", is_join=True),
    TaxiQuery("Q7 detours", """
        SELECT t_tripkey, t_distance, straight,
               t_distance / nullif(straight, 0) AS detour
        FROM (SELECT t_tripkey, t_distance,
                     ST_Length(ST_MakeLine(t_pickuploc, t_dropoffloc)) / 0.000009
                         AS straight
              FROM trip) lengths
        ORDER BY detour DESC NULLS LAST, t_distance DESC, t_tripkey""",
              sums="sum(t_tripkey), sum(straight), sum(detour)", limit=60),
    TaxiQuery("Q8 pickups near each building", """
        SELECT b_buildingkey, b_name, count(*) AS trips
        FROM building JOIN trip ON ST_DWithin(t_pickuploc, b_boundary, 0.0045)
        GROUP BY b_buildingkey, b_name ORDER BY trips DESC, b_buildingkey""",
              is_join=True),
    TaxiQuery("Q9 overlapping buildings", """
        WITH pairs AS (
            SELECT a.b_buildingkey AS a_key, b.b_buildingkey AS b_key,
                   ST_Area(a.b_boundary) AS a_area, ST_Area(b.b_boundary) AS b_area,
                   ST_Area(ST_Intersection(a.b_boundary, b.b_boundary)) AS shared
            FROM building a JOIN building b
              ON a.b_buildingkey < b.b_buildingkey
             AND ST_Intersects(a.b_boundary, b.b_boundary))
        SELECT a_key, b_key, a_area, b_area, shared,
               CASE WHEN shared = 0 THEN 0
                    WHEN a_area + b_area = shared THEN 1
                    ELSE shared / (a_area + b_area - shared) END AS likeness
        FROM pairs ORDER BY likeness DESC, a_key, b_key""", is_join=True),
    TaxiQuery("Q10 pickups of every zone", """
        SELECT z_zonekey, z_name, avg(t_dropofftime - t_pickuptime) AS duration,
               avg(t_distance), count(t_tripkey)
        FROM zone LEFT JOIN trip ON ST_Within(t_pickuploc, z_boundary)
        GROUP BY z_zonekey, z_name ORDER BY duration DESC NULLS LAST, z_zonekey""",
              is_join=True),
    TaxiQuery("Q11 trips between zones", """
        SELECT count(*) FROM trip
        JOIN zone origin ON ST_Within(t_pickuploc, origin.z_boundary)
        JOIN zone destination ON ST_Within(t_dropoffloc, destination.z_boundary)
        WHERE origin.z_zonekey <> destination.z_zonekey""", is_join=True, limit=60),
    # The buildings' keys are not summed, because engines may break ties otherwise.
    TaxiQuery("Q12 the 5 nearest buildings", """
        SELECT t_tripkey, t_pickuploc, b_buildingkey, b_name,
               ST_Distance(t_pickuploc, b_boundary) AS distance
        FROM trip, LATERAL (SELECT * FROM building
                            ORDER BY b_boundary <-> t_pickuploc LIMIT 5) nearest
        ORDER BY distance, b_buildingkey""",
              sums="sum(t_tripkey), sum(distance)", limit=120,
              dialects={"DuckDB": None, "SedonaDB": """
        SELECT t_tripkey, t_pickuploc, b_buildingkey, b_name,
               ST_Distance(t_pickuploc, b_boundary) AS distance
        FROM trip JOIN building ON ST_KNN(t_pickuploc, b_boundary, 5, false)
        ORDER BY distance, b_buildingkey"""}),
]
