find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(pliant_command ${sources})
set_target_properties(pliant_command PROPERTIES OUTPUT_NAME pliant)
# libpliant_compiler comes first, so that the layers below the server are taken from it and not linked a second time.
target_link_libraries(pliant_command PRIVATE pliant_compiler pliant_server CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(pliant_command PRIVATE PLIANT_VERSION="${PROJECT_VERSION}")
pliant_unite(pliant_command)

# These do little at run time, and their libraries take long to optimize.
set_source_files_properties(explanation_json.cpp main.cpp tolerance.cpp PROPERTIES COMPILE_OPTIONS -O0)
