#!/usr/bin/env bash
# Replaces the table roads with the features of a file, which have a field "name".
# Readers keep the old rows, grid and word index until the new ones are complete.
#
#   reload.sh roads.gpkg
#
# libpq's variables name the database.
set -euo pipefail

ogr2ogr -overwrite -nln roads_new -lco FID=id -lco GEOMETRY_NAME=geom \
	"PG:dbname=${PGDATABASE:-postgres}" "$1"

psql -X --quiet --set ON_ERROR_STOP=1 <<'SQL'
SELECT grid_partition('roads_new'), word_index('roads_new', 'name');

BEGIN;
DROP TABLE IF EXISTS roads;
-- The grid and the word index take the new name too.
ALTER TABLE roads_new RENAME TO roads;
-- Indexes do not, and the next reload needs their names.
ALTER INDEX roads_new_pkey RENAME TO roads_pkey;
ALTER INDEX roads_new_geom_geom_idx RENAME TO roads_geom_geom_idx;
COMMIT;
SQL
