
-- Files and pictures

CREATE FUNCTION grid_export(target regclass, directory text, shape text DEFAULT 'wkt')
  RETURNS bigint
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
COMMENT ON FUNCTION grid_export IS 'Write a grid as a SpatialHadoop index, and return the number of rows';

CREATE FUNCTION grid_import(directory text, table_name text, shape text DEFAULT 'wkt', srid int DEFAULT 0,
                            encoding text DEFAULT 'UTF8')
  RETURNS regclass
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
COMMENT ON FUNCTION grid_import IS 'Read the files of SpatialHadoop into a new table, with each shape once';

CREATE FUNCTION word_export(target regclass, directory text, reducers int DEFAULT 1)
  RETURNS bigint
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
COMMENT ON FUNCTION word_export IS 'Write a word index as the output of a MapReduce job, and return the number of words';

CREATE FUNCTION grid_plot(target regclass) RETURNS text
  AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT PARALLEL UNSAFE COST 10000;
COMMENT ON FUNCTION grid_plot IS 'An SVG picture of the cells, their counts and the data';
