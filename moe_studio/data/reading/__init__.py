"""Parse data files, including irregular ones, into tables of typed columns."""
