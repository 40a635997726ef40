#!/usr/bin/env bash
# Lists and describes layers, saves a window of roads as window.json, and appends
# the roads and places of that window to their own tables under new ids.
#
# It expects a grid on the demo's roads, and its places converted, in the
# database that libpq's variables name.
set -euo pipefail

# Naming the schema keeps a grid's cell tables out of the list of layers.
database="PG:dbname=${PGDATABASE:-postgres} schemas=public"
window=(-spat 9.51 47.13 9.53 47.15)
# The feature id of a view or converted table, which declares no primary key.
export PGSQL_OGR_FID=id

ogrinfo "$database"
ogrinfo -so "$database" roads_grid roads_master

ogr2ogr "${window[@]}" -preserve_fid window.json "$database" roads_grid

for table in roads places; do
	ogr2ogr "${window[@]}" -nln "$table" "$table.json" "$database" \
		-sql "SELECT 100000 + id AS id, name, geom FROM $table"
	ogr2ogr -append -preserve_fid "$database" "$table.json"
done
