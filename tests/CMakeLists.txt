find_package(GTest CONFIG REQUIRED)

# pliant_test(NAME library...) makes the GoogleTest program NAME_tests from the .cpp files in the current folder.
function(pliant_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_tests ${sources})
  # Tests spend their time in the code under test, so their own code is built for a quick build.
  target_compile_options(${name}_tests PRIVATE -O0)
  target_link_libraries(${name}_tests PRIVATE ${ARGN} GTest::gmock_main)
  pliant_unite(${name}_tests)
  add_test(NAME ${name} COMMAND ${name}_tests)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
