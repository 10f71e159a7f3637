find_package(xbyak CONFIG REQUIRED)

pliant_layer(ops USES vm LINKS xbyak::xbyak)

# Honours `omp simd`, which says that lanes are independent. It needs no OpenMP library.
set_source_files_properties(lane_functions.cpp PROPERTIES COMPILE_OPTIONS -fopenmp-simd)
