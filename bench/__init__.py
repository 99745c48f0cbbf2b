"""softstep's benchmarks. Run them with `make bench`; each file in suites/ is one benchmark."""
