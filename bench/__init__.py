"""Benchmarks of gridindex.  Run them with "make bench"."""
