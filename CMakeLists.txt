cmake_minimum_required(VERSION 3.25)
project(pliant VERSION 0.1.0 LANGUAGES C CXX)

option(PLIANT_BUILD_TESTS "Build the tests" ON)
option(PLIANT_WERROR "Treat warnings as errors" OFF)
option(PLIANT_FUZZ "Link the fuzz targets with libFuzzer, which needs clang" OFF)
set(PLIANT_SANITIZE "" CACHE STRING "The sanitizers to build with, as clang's -fsanitize takes them")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)
set(CMAKE_OPTIMIZE_DEPENDENCIES ON)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fno-semantic-interposition
                    $<$<BOOL:${PLIANT_WERROR}>:-Werror>)
# An object holds several source files, so it takes these for a library to leave out what it does not call.
add_compile_options(-ffunction-sections -fdata-sections)
add_link_options(LINKER:--gc-sections)

if(PLIANT_SANITIZE)
  include(cmake/Sanitizers.cmake)
endif()

include(cmake/Unity.cmake)
include(cmake/Layer.cmake)

add_subdirectory(vm)
add_subdirectory(ops)
add_subdirectory(serialize)
add_subdirectory(compiler)
add_subdirectory(frontends)
add_subdirectory(embed)
add_subdirectory(tools)
add_subdirectory(samples)
if(PLIANT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
