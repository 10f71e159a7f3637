add_library(pliant_refusals OBJECT EXCLUDE_FROM_ALL refusals.cpp)
target_link_libraries(pliant_refusals PUBLIC pliant_session)
if(NOT PLIANT_RUNTIME_ONLY)
  return()
endif()

find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS ../*.cpp)
list(FILTER sources EXCLUDE REGEX "/(explain_command|explanation_json|operators_command|serve_command)\\.cpp$")
add_executable(pliant_command ${sources} ${PROJECT_SOURCE_DIR}/server/core/json_text.cpp)
set_target_properties(pliant_command PROPERTIES OUTPUT_NAME pliant)
target_link_libraries(pliant_command PRIVATE pliant_refusals CLI11::CLI11 nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_compile_definitions(pliant_command PRIVATE PLIANT_VERSION="${PROJECT_VERSION}")
# The command does little itself, and its libraries take long to optimize.
target_compile_options(pliant_command PRIVATE -O0)
pliant_unite(pliant_command)
