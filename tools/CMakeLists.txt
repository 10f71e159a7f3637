find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
# The package's own target would bring in OpenSSL and zstd, which the server does not use.
find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(pliant_command ${sources})
set_target_properties(pliant_command PROPERTIES OUTPUT_NAME pliant)
target_link_libraries(pliant_command PRIVATE pliant_compiler CLI11::CLI11 nlohmann_json::nlohmann_json Threads::Threads)
target_include_directories(pliant_command SYSTEM PRIVATE ${HTTPLIB_INCLUDE_DIR})
pliant_unite(pliant_command)

# These do little at run time, and their libraries take long to optimize.
set_source_files_properties(explanation_json.cpp main.cpp tolerance.cpp PROPERTIES COMPILE_OPTIONS -O0)
set(http_optimization -O1)
if(PLIANT_SANITIZE)
  set(http_optimization -O0)
endif()
set_source_files_properties(server/http.cpp PROPERTIES COMPILE_OPTIONS ${http_optimization})
