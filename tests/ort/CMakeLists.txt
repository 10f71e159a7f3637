if(NOT TARGET pliant_onnxruntime)
  return()
endif()

# test_library.py writes its models and runs it.
add_executable(ort_tests api_test.cpp)
target_compile_options(ort_tests PRIVATE -O0)
target_include_directories(ort_tests PRIVATE $<TARGET_PROPERTY:pliant_onnxruntime,BINARY_DIR>)
target_link_libraries(ort_tests PRIVATE pliant_onnxruntime GTest::gmock_main)

# `./dev test onnxruntime` builds this itself, against the real library. The target is there for the lint job.
add_executable(ort_client EXCLUDE_FROM_ALL client.cpp)
target_link_libraries(ort_client PRIVATE pliant_onnxruntime)
