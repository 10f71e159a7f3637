find_package(nlohmann_json CONFIG REQUIRED)
# The package's own target would bring in OpenSSL and zstd, which the server does not use.
find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)

pliant_layer(server USES session ROOMS core protocol scheduling models LINKS nlohmann_json::nlohmann_json Threads::Threads)
target_include_directories(pliant_server SYSTEM PRIVATE ${HTTPLIB_INCLUDE_DIR})
target_compile_definitions(pliant_server PRIVATE PLIANT_VERSION="${PROJECT_VERSION}")

# It does little at run time, and its library takes long to optimize.
if(NOT PLIANT_SANITIZE)
  set_source_files_properties(protocol/http.cpp PROPERTIES COMPILE_OPTIONS -O1)
endif()
