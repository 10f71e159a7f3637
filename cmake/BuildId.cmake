# Defines build_id() of session/cache/build_id.h: a hash of all that the compiler is built from. The compile cache needs
# it before the compiler is loaded, so it is part of the session layer. The build runs this file as a script too.
if(CMAKE_SCRIPT_MODE_FILE)
  file(READ ${INPUTS} inputs)
  list(POP_FRONT inputs text)
  foreach(file IN LISTS inputs)
    file(SHA256 ${file} hash)
    string(APPEND text ${hash})
  endforeach()
  string(SHA256 id "${text}")
  file(CONFIGURE OUTPUT ${OUTPUT} CONTENT [[
#include "session/cache/build_id.h"

const char* pliant::build_id() { return "${id}"; }
]])
  return()
endif()

set(patterns)
foreach(folder vm ops serialize compiler frontends session embed/compiler)
  list(APPEND patterns ${folder}/*.cpp ${folder}/*.h ${folder}/*.fbs ${folder}/CMakeLists.txt)
endforeach()
list(TRANSFORM patterns PREPEND ${PROJECT_SOURCE_DIR}/)
file(GLOB_RECURSE inputs CONFIGURE_DEPENDS ${patterns})
list(APPEND inputs ${PROJECT_SOURCE_DIR}/environment.yml)

get_property(libraries GLOBAL PROPERTY PLIANT_LIBRARY_VERSIONS)
set(toolchain "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION} ${CMAKE_BUILD_TYPE} ${CMAKE_CXX_FLAGS}")
string(APPEND toolchain " ${PLIANT_SANITIZE} ${libraries}")
set(listing ${CMAKE_CURRENT_BINARY_DIR}/build_id.inputs)
set(source ${CMAKE_CURRENT_BINARY_DIR}/build_id.cpp)
file(GENERATE OUTPUT ${listing} CONTENT "${toolchain};${inputs}")
add_custom_command(
  OUTPUT ${source}
  COMMAND ${CMAKE_COMMAND} -DINPUTS=${listing} -DOUTPUT=${source} -P ${CMAKE_CURRENT_LIST_FILE}
  DEPENDS ${listing} ${inputs}
  COMMENT "Hashing the compiler's sources"
  VERBATIM)
target_sources(pliant_session PRIVATE ${source})
