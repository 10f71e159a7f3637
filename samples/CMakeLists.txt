add_executable(run_model run_model.c)
set_target_properties(run_model PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(run_model PRIVATE pliant::pliant)

add_executable(threaded_server threaded_server.cpp)
set_target_properties(threaded_server PROPERTIES CXX_STANDARD 17)
target_link_libraries(threaded_server PRIVATE pliant::pliant Threads::Threads)

find_library(SNDFILE_LIBRARY sndfile REQUIRED)
add_executable(stream_wav stream_wav.cpp)
set_target_properties(stream_wav PROPERTIES CXX_STANDARD 17)
target_link_libraries(stream_wav PRIVATE pliant::pliant ${SNDFILE_LIBRARY})

add_executable(build_model build_model.cpp)
target_link_libraries(build_model PRIVATE pliant_compiler)

add_custom_target(pliant_samples)
add_dependencies(pliant_samples build_model run_model stream_wav threaded_server)
