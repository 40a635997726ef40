-- Partitions, joins and searches the roads of Liechtenstein.  Run psql from this folder.
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS gridindex CASCADE;
\ir load.sql
\pset footer off

-- The joins need more points than the data has, and PostGIS gets its indexes.
CREATE TEMPORARY TABLE points AS
SELECT (ST_Dump(ST_GeneratePoints(ST_Envelope(ST_Collect(geom)), 50000, 1))).geom FROM municipalities;
CREATE INDEX ON points USING gist (geom);
CREATE INDEX ON municipalities USING gist (geom);
CREATE INDEX ON places USING gist (geom);
ANALYZE points, municipalities, places, roads;

\echo 'Roads of Liechtenstein, (c) OpenStreetMap contributors, ODbL 1.0'
\echo
\echo '1. Partitioning: 2,751 roads go into a grid of 7 x 4 cells. These are the fullest.'
\echo
\set ECHO queries
\o /dev/null
SELECT grid_partition('roads', 7, 4);
\o
SELECT cell_id, record_count, partition_name FROM roads_master
ORDER BY record_count DESC LIMIT 3;
\set ECHO none

\echo '2. A fast join: plain PostGIS SQL finds the municipality of 50,000 random points.'
SELECT $$
SELECT m.name, count(*) AS points
FROM points p JOIN municipalities m ON ST_Contains(m.geom, p.geom)
GROUP BY m.name ORDER BY points DESC LIMIT 3;$$ AS query \gset
\ir compare.sql

\echo '3. A nearest-neighbour join: each of those points finds its nearest place.'
SELECT $$
SELECT n.name, count(*) AS points
FROM points p,
     LATERAL (SELECT name FROM places ORDER BY geom <-> p.geom LIMIT 1) n
GROUP BY n.name ORDER BY points DESC LIMIT 3;$$ AS query \gset
\ir compare.sql

\echo '4. A forgiving search: "furst frnaz" has a typo and lacks an accent.'
\echo
\set ECHO queries
\o /dev/null
SELECT word_index('roads', 'name');
\o
SELECT name, round(max(score)::numeric, 1) AS score
FROM roads_search('furst frnaz', typos => 1) JOIN roads ON id = doc
GROUP BY name ORDER BY score DESC, name LIMIT 3;
\set ECHO none
