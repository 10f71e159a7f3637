# The API under test comes from the shared library. The static layer only writes the files that it loads.
pliant_test(embed pliant pliant_serialize)
# pliant.hpp has the same names as the internal headers, which the other files use.
set_source_files_properties(cpp_api_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# It replaces malloc, so it is a program of its own. tests/python/test_failed_allocations.py runs it.
add_executable(fail_allocations fail_allocations.c)
target_link_libraries(fail_allocations PRIVATE pliant)

# So is this, which tests/streams/test_real_time.py runs. It opens libpliant with dlopen, as the host of a plug-in does.
add_executable(audio_thread audio_thread.c watched_thread.c)
set_target_properties(audio_thread PROPERTIES ENABLE_EXPORTS ON)
target_compile_definitions(audio_thread PRIVATE _GNU_SOURCE LIBPLIANT="$<TARGET_FILE:pliant>")
target_include_directories(audio_thread PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/embed/include)
target_link_libraries(audio_thread PRIVATE dlpack::dlpack Threads::Threads ${CMAKE_DL_LIBS} m)
target_link_options(audio_thread PRIVATE LINKER:-z,now)
add_dependencies(audio_thread pliant)
