
-- Generated objects call these functions as whoever reads or writes, so
-- default privileges must not take them away.  Each checks its own access.
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA gridindex_internal TO PUBLIC;
