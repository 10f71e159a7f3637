# Assembles the package in <build>/python, which goes on PYTHONPATH.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(nanobind CONFIG REQUIRED HINTS ${Python_SITELIB}/nanobind/cmake)

set(package ${PROJECT_BINARY_DIR}/python/pliant)

function(pliant_python_module name)
  nanobind_add_module(pliant_python${name} NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN pliant ${ARGN})
  set_target_properties(pliant_python${name} PROPERTIES OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${package})
  target_link_options(pliant_python${name} PRIVATE LINKER:--as-needed,--exclude-libs,ALL)
endfunction()

file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.cpp)
pliant_python_module(_runtime ${runtime_sources})
pliant_unite(pliant_python_runtime)
target_compile_definitions(pliant_python_runtime PRIVATE PLIANT_VERSION="${PROJECT_VERSION}")
target_link_libraries(pliant_python_runtime PRIVATE pliant_session Python::NumPy)

file(GLOB compiler_sources CONFIGURE_DEPENDS compiler/*.cpp)
pliant_python_module(_compiler ${compiler_sources})
pliant_unite(pliant_python_compiler)
target_link_libraries(pliant_python_compiler PRIVATE pliant_compiler)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS pliant/*.py pliant/*.pyi pliant/py.typed pliant/METADATA)
set(copies)
foreach(source IN LISTS sources)
  file(RELATIVE_PATH name ${CMAKE_CURRENT_SOURCE_DIR}/pliant ${source})
  add_custom_command(OUTPUT ${package}/${name} COMMAND ${CMAKE_COMMAND} -E copy ${source} ${package}/${name}
                     DEPENDS ${source} VERBATIM)
  list(APPEND copies ${package}/${name})
endforeach()
add_custom_target(pliant_python ALL DEPENDS ${copies})
add_dependencies(pliant_python pliant_python_runtime pliant_python_compiler)
