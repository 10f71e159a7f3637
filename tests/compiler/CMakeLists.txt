pliant_test(compiler pliant_compiler_core)
target_compile_definitions(compiler_tests PRIVATE PLIANT_TEST_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
