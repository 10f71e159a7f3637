# The API under test comes from the shared library. The static layer only writes the files that it loads.
pliant_test(embed pliant pliant_serialize)
# pliant.hpp has the same names as the internal headers, which the other files use.
set_source_files_properties(cpp_api_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# It replaces malloc, so it is a program of its own. tests/python/test_failed_allocations.py runs it.
add_executable(fail_allocations fail_allocations.c)
target_link_libraries(fail_allocations PRIVATE pliant)
