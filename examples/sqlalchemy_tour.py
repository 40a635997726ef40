"""Reads and writes through SQLAlchemy, and prints what it found as JSON.

It expects a grid and a word index on the demo's roads, and its places converted,
in the database that libpq's variables name.
"""

import json
from typing import Any

from geoalchemy2 import WKTElement
from sqlalchemy import MetaData, create_engine, func, select, text
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session, declarative_base

engine = create_engine("postgresql+psycopg2://", future=True)
metadata = MetaData()

# The cells of a converted table are partitions in its schema, and need no models.
with engine.connect() as connection:
    query = text("SELECT relname FROM pg_class WHERE relispartition")
    partitions = set(connection.scalars(query))
metadata.reflect(engine, views=True, only=lambda name, _: name not in partitions)
Base: Any = declarative_base(metadata=metadata)


class Road(Base):
    __table__ = metadata.tables["roads"]


# Views and converted tables declare no primary key, so each model names its own.
class GridRoad(Base):
    __table__ = metadata.tables["roads_grid"]
    __mapper_args__ = {"primary_key": [__table__.c.id]}


class Cell(Base):
    __table__ = metadata.tables["roads_master"]
    __mapper_args__ = {"primary_key": [__table__.c.cell_id]}


class Word(Base):
    __table__ = metadata.tables["roads_words"]
    __mapper_args__ = {"primary_key": [__table__.c.word]}


class Posting(Base):
    __table__ = metadata.tables["roads_postings"]
    __mapper_args__ = {"primary_key": [__table__.c.id]}


class Place(Base):
    __table__ = metadata.tables["places"]
    __mapper_args__ = {"primary_key": [__table__.c.id]}


def read(session: Session) -> dict[str, object]:
    window = func.ST_MakeEnvelope(9.51, 47.13, 9.53, 47.15, 4326)
    in_window = select(GridRoad).where(GridRoad.geom.ST_Intersects(window))
    sql = in_window.compile(engine)
    plan = session.connection().exec_driver_sql(f"EXPLAIN ANALYZE {sql}", sql.params)
    cells = session.query(Cell).order_by(Cell.cell_id)
    postings = session.query(Posting).filter_by(word="landstrasse").order_by("doc")
    return {
        "window": sorted(road.id for road in session.scalars(in_window)),
        "plan": "\n".join(plan.scalars()),
        "cells": [[cell.cell_id, cell.home_count] for cell in cells],
        "doc_count": session.get(Word, "landstrasse").doc_count,
        "postings": [posting.doc for posting in postings],
        "posting_by_key": session.query(Posting).filter_by(id=postings[0].id).one().doc,
    }


def search(session: Session, query: str) -> dict[str, object]:
    matches = func.roads_matches(Road.id, query)
    found = select(Road.id, func.roads_highlight(Road.name, query)).where(
        matches, Road.highway != "primary"
    )
    best_first = found.order_by(func.roads_score(Road.id, query).desc(), Road.id)
    page = best_first.limit(5).offset(5)
    sql = page.compile(engine)
    plan = session.connection().exec_driver_sql(f"EXPLAIN {sql}", sql.params)
    facets = select(Road.highway, func.count()).where(matches).group_by(Road.highway)
    return {
        "search_plan": "\n".join(plan.scalars()),
        "page": [list(row) for row in session.execute(page)],
        "count": session.scalar(select(func.count()).select_from(found.subquery())),
        "facets": dict(session.execute(facets).all()),
    }


def write(session: Session) -> dict[str, object]:
    line = WKTElement("LINESTRING(9.48 47.06, 9.62 47.26)", 4326)
    place = Place(id=-1, geom=WKTElement("POINT(9.48 47.06)", 4326))
    session.add_all([Road(id=-1, name="Neuweg", geom=line), place])
    session.flush()
    place.geom = WKTElement("POINT(9.62 47.26)", 4326)  # in another cell
    session.flush()
    try:
        with session.begin_nested():
            session.execute(Place.__table__.insert().values(id=-1))
        duplicate = "accepted"
    except IntegrityError:
        duplicate = "refused"

    position = select(Place.geom.ST_X(), Place.geom.ST_Y()).where(Place.id == -1)
    return {
        "new_road": session.get(GridRoad, -1).name,
        "moved_place": list(session.execute(position).one()),
        "duplicate": duplicate,
    }


# Nothing is committed.
with Session(engine) as session:
    types = {
        name: [repr(column.type) for column in table.c]
        for name, table in metadata.tables.items()
    }
    found = read(session) | search(session, "landstrasse schloss*") | write(session)
    print(json.dumps(found | {"types": types}))
