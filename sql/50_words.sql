
-- Word indexes

CREATE FUNCTION word_index(
    source regclass, text_column text, doc_column text DEFAULT NULL,
    geom_column text DEFAULT NULL, tokenizer text DEFAULT 'unicode',
    dictionary regdictionary DEFAULT NULL, name text DEFAULT NULL, replace boolean DEFAULT false,
    weights float8[] DEFAULT NULL, fold_accents boolean DEFAULT true, with_data boolean DEFAULT true)
  RETURNS regclass
  AS 'MODULE_PATHNAME', 'word_index_of_column' LANGUAGE c VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
COMMENT ON FUNCTION word_index(regclass, text, text, text, text, regdictionary, text, boolean, float8[], boolean, boolean) IS
  'Index the words of a text column, and return the words view';

CREATE FUNCTION word_index(
    source regclass, text_column text[], doc_column text DEFAULT NULL,
    geom_column text DEFAULT NULL, tokenizer text DEFAULT 'unicode',
    dictionary regdictionary DEFAULT NULL, name text DEFAULT NULL, replace boolean DEFAULT false,
    weights float8[] DEFAULT NULL, fold_accents boolean DEFAULT true, with_data boolean DEFAULT true)
  RETURNS regclass
  AS 'MODULE_PATHNAME', 'word_index_of_columns' LANGUAGE c VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
COMMENT ON FUNCTION word_index(regclass, text[], text, text, text, regdictionary, text, boolean, float8[], boolean, boolean) IS
  'Index the words of several text columns together, and return the words view';

CREATE FUNCTION word_refresh(target regclass) RETURNS void
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
COMMENT ON FUNCTION word_refresh IS 'Rebuild a word index from its source';

CREATE PROCEDURE word_refresh_concurrently(target regclass)
  AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON PROCEDURE word_refresh_concurrently IS 'Fill or rebuild a word index while readers and writers go on';

CREATE FUNCTION word_drop(target regclass) RETURNS void
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
COMMENT ON FUNCTION word_drop IS 'Remove everything that was generated for a word index';

CREATE FUNCTION word_verify(target regclass) RETURNS TABLE (problem text, detail text)
  AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT PARALLEL UNSAFE ROWS 1;
COMMENT ON FUNCTION word_verify IS 'The differences between a word index and its source';

CREATE FUNCTION gridindex_internal.search(
    part regclass, query text, k int, within geometry, k1 float8, b float8, doc_type anyelement)
  RETURNS TABLE (doc anyelement, score float8)
  AS 'MODULE_PATHNAME', 'word_search' LANGUAGE c STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED ROWS 10;
COMMENT ON FUNCTION gridindex_internal.search IS 'What the search functions in a dump of version 0.1.0 call';

CREATE FUNCTION gridindex_internal.best_support(internal) RETURNS internal
  AS 'MODULE_PATHNAME', 'word_best_support' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION gridindex_internal.best_support IS 'Estimates the rows of a search';

CREATE FUNCTION gridindex_internal.best(
    store_name text, query text, match text, typos int, doc_type anyelement,
    k int, within anycompatible, k1 float8, b float8)
  RETURNS TABLE (doc anyelement, score float8)
  AS 'MODULE_PATHNAME', 'word_best' LANGUAGE c STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED
  SUPPORT gridindex_internal.best_support;
COMMENT ON FUNCTION gridindex_internal.best IS 'What each generated search function calls';

CREATE FUNCTION gridindex_internal.word_call_support(internal) RETURNS internal
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION gridindex_internal.word_call_support IS 'Planner support for searching on a table';

CREATE FUNCTION gridindex_internal.matches(store_name text, query text, match text, typos int, doc anyelement)
  RETURNS boolean
  AS 'MODULE_PATHNAME', 'word_matches' LANGUAGE c STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10
  SUPPORT gridindex_internal.word_call_support;
COMMENT ON FUNCTION gridindex_internal.matches IS 'What each generated matches function calls';

CREATE FUNCTION gridindex_internal.score(store_name text, query text, match text, typos int, doc anyelement)
  RETURNS float8
  AS 'MODULE_PATHNAME', 'word_score' LANGUAGE c STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 20
  SUPPORT gridindex_internal.word_call_support;
COMMENT ON FUNCTION gridindex_internal.score IS 'What each generated score function calls';

CREATE FUNCTION gridindex_internal.highlight(
    store_name text, query text, match text, typos int, input text, start_sel text, stop_sel text, max_words int)
  RETURNS text
  AS 'MODULE_PATHNAME', 'word_highlight' LANGUAGE c STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 200
  SUPPORT gridindex_internal.word_call_support;
COMMENT ON FUNCTION gridindex_internal.highlight IS 'What each generated highlight function calls';

CREATE FUNCTION gridindex_internal.word_scan_support(internal) RETURNS internal
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION gridindex_internal.word_scan_support IS 'Planner support for the views of word indexes';

CREATE FUNCTION gridindex_internal.words(store_name text) RETURNS SETOF record
  AS 'MODULE_PATHNAME', 'word_scan_placeholder' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED
  SUPPORT gridindex_internal.word_scan_support;
COMMENT ON FUNCTION gridindex_internal.words IS 'What each generated words view selects from';

CREATE FUNCTION gridindex_internal.postings(store_name text) RETURNS SETOF record
  AS 'MODULE_PATHNAME', 'word_scan_placeholder' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED
  SUPPORT gridindex_internal.word_scan_support;
COMMENT ON FUNCTION gridindex_internal.postings IS 'What each generated postings view selects from';

-- Dumps of version 0.1.0 create foreign tables on this server.
CREATE FUNCTION gridindex_internal.word_scan_handler() RETURNS fdw_handler
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION gridindex_internal.word_scan_handler IS 'Handler of the wrapper gridindex_words';

CREATE FOREIGN DATA WRAPPER gridindex_words HANDLER gridindex_internal.word_scan_handler;
COMMENT ON FOREIGN DATA WRAPPER gridindex_words IS 'Reads word indexes for their views';

CREATE SERVER gridindex_words FOREIGN DATA WRAPPER gridindex_words;
COMMENT ON SERVER gridindex_words IS 'The word indexes of this database';

CREATE FUNCTION gridindex_internal.word_indexes()
  RETURNS TABLE (part regclass, index_name text, source_name text, tokenizer text,
                 dictionary regdictionary, size_bytes bigint, live boolean,
                 weights float8[], fold_accents boolean, state text)
  AS 'MODULE_PATHNAME', 'word_index_list' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED ROWS 10;
COMMENT ON FUNCTION gridindex_internal.word_indexes IS 'The word indexes that the caller may read';

CREATE FUNCTION gridindex_internal.doc_count(part regclass) RETURNS bigint
  AS 'MODULE_PATHNAME', 'word_index_doc_count' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 1000;
COMMENT ON FUNCTION gridindex_internal.doc_count IS 'How many documents of an index have a word';

CREATE FUNCTION gridindex_internal.word_count(part regclass) RETURNS bigint
  AS 'MODULE_PATHNAME', 'word_index_word_count' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 1000;
COMMENT ON FUNCTION gridindex_internal.word_count IS 'How many distinct words an index has';

CREATE VIEW word_indexes AS
SELECT index_name, source_name, tokenizer, dictionary::text AS dictionary,
       gridindex_internal.doc_count(part) AS doc_count,
       gridindex_internal.word_count(part) AS word_count, size_bytes, live,
       weights::text AS weights, fold_accents, state
FROM gridindex_internal.word_indexes();
COMMENT ON VIEW word_indexes IS 'A row for every word index';

GRANT SELECT ON word_indexes TO PUBLIC;
