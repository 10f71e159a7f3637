find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(pliant_command ${sources})
set_target_properties(pliant_command PROPERTIES OUTPUT_NAME pliant)
# libpliant_compiler comes first, so that the layers below the server are taken from it and not linked a second time.
target_link_libraries(pliant_command PRIVATE pliant_compiler pliant_server CLI11::CLI11 nlohmann_json::nlohmann_json
                      ${CMAKE_DL_LIBS})
target_link_options(pliant_command PRIVATE LINKER:--as-needed)
target_compile_definitions(pliant_command PRIVATE PLIANT_VERSION="${PROJECT_VERSION}")
pliant_unite(pliant_command)

# These do little at run time, and their libraries take long to optimize.
set_source_files_properties(explanation_json.cpp main.cpp tolerance.cpp PROPERTIES COMPILE_OPTIONS -O0)

# The server is a module, so that the other commands load neither gRPC nor OpenSSL.
add_library(pliant_server_module MODULE)
set_target_properties(pliant_server_module PROPERTIES OUTPUT_NAME pliant_server LINKER_LANGUAGE CXX)
target_sources(pliant_server_module PRIVATE $<TARGET_OBJECTS:pliant_server>)
target_link_libraries(pliant_server_module PRIVATE pliant_compiler pliant_server)
set(script ${PROJECT_SOURCE_DIR}/server/exports.map)
target_link_options(pliant_server_module PRIVATE LINKER:--version-script=${script},--as-needed,--no-undefined)
add_dependencies(pliant_command pliant_server_module)
