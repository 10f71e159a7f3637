add_executable(pliant_peak EXCLUDE_FROM_ALL peak.c)
target_compile_options(pliant_peak PRIVATE -O2 -march=native -ffp-contract=fast)
