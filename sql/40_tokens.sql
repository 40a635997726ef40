
-- Words

CREATE FUNCTION word_tokens(input text, tokenizer text DEFAULT 'unicode',
                            dictionary regdictionary DEFAULT NULL)
  RETURNS SETOF text
  AS 'MODULE_PATHNAME' LANGUAGE c STABLE CALLED ON NULL INPUT PARALLEL SAFE COST 100 ROWS 100;
COMMENT ON FUNCTION word_tokens IS 'The words that an index would find in a text, in order';

CREATE FUNCTION word_partition(word text, reducers int) RETURNS int
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION word_partition IS 'The reducer that Hadoop''s HashPartitioner picks for a word';
