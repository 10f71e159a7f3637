pliant_layer(ops USES vm ROOMS evaluator library matrix/tiles matrix/portable matrix/x64 matrix LINKS xbyak::xbyak)

# Honours `omp simd`, which says that lanes are independent. It needs no OpenMP library.
set_source_files_properties(evaluator/lane_functions.cpp library/orthogonal.cpp PROPERTIES COMPILE_OPTIONS -fopenmp-simd)
# Arguments were stored one by one a moment ago, and loading them in pairs would stall for longer than a tiny product.
set_source_files_properties(matrix/matmul.cpp PROPERTIES COMPILE_OPTIONS "-fno-tree-slp-vectorize;-fopenmp-simd")
