if(PLIANT_IS_X64)
  set(other matrix/neon/*)
else()
  set(other matrix/x64/*)
endif()
pliant_layer(ops USES vm LINKS $<TARGET_NAME_IF_EXISTS:xbyak::xbyak> EXCLUDE ${other}
             ROOMS evaluator library matrix/tiles matrix/routines matrix/portable matrix/x64 matrix/arm64 matrix/neon matrix
                   convolution attention)

# Honours `omp simd`, which says that lanes are independent. It needs no OpenMP library.
set_source_files_properties(evaluator/lane_functions.cpp library/orthogonal.cpp attention/attention.cpp attention/masks.cpp
                            PROPERTIES COMPILE_OPTIONS -fopenmp-simd)
# The routines say where they fuse, so that their bits do not depend on the compiler or on the shape of a tile.
set_source_files_properties(matrix/portable/routines.cpp matrix/neon/routines.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
set_source_files_properties(matrix/x64/routines_avx2.cpp PROPERTIES COMPILE_OPTIONS "-ffp-contract=off;-mavx2;-mfma;-mf16c")
set_source_files_properties(matrix/x64/routines_avx512.cpp
                            PROPERTIES COMPILE_OPTIONS "-ffp-contract=off;-mavx512f;-mavx512vl;-mavx512dq;-mfma;-mf16c")
set_source_files_properties(matrix/neon/product_update.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
# Arguments were stored one by one a moment ago, and loading them in pairs would stall for longer than a tiny product.
set_source_files_properties(convolution/direct.cpp PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)
set_source_files_properties(matrix/matmul.cpp PROPERTIES COMPILE_OPTIONS "-fno-tree-slp-vectorize;-fopenmp-simd")
# A generator runs once for each kernel, and inlining xbyak into it would only make libpliant larger.
if(NOT PLIANT_SANITIZE)
  set_source_files_properties(matrix/x64/strip.cpp matrix/x64/narrow_tile.cpp real_time.cpp PROPERTIES COMPILE_OPTIONS -Os)
  # A pattern is parsed once for all its texts.
  set_source_files_properties(library/regex_parse.cpp PROPERTIES COMPILE_OPTIONS -Os)
endif()
