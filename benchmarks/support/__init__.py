"""Code shared by the benchmarks: measurement, tables, data and reference implementations."""
