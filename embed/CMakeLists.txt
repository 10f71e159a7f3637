function(pliant_shared_library name exports)
  add_library(${name} SHARED $<TARGET_OBJECTS:pliant_c_api> ${ARGN})
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_link_libraries(${name} PUBLIC $<BUILD_INTERFACE:dlpack::dlpack>)
  set(script ${CMAKE_CURRENT_SOURCE_DIR}/${exports})
  # --as-needed leaves out libraries that only unused parts of a layer call, such as libzip from the runtime.
  target_link_options(${name} PRIVATE LINKER:--version-script=${script},--as-needed,--no-undefined)
  set_target_properties(${name} PROPERTIES LINK_DEPENDS ${script})
endfunction()

file(GLOB c_api_sources CONFIGURE_DEPENDS c/*.cpp)
add_library(pliant_c_api OBJECT ${c_api_sources})
pliant_unite(pliant_c_api)
target_include_directories(pliant_c_api PRIVATE include)
target_compile_definitions(pliant_c_api PRIVATE PLIANT_VERSION="${PROJECT_VERSION}")
target_link_libraries(pliant_c_api PRIVATE pliant_vm dlpack::dlpack)

# libpliant loads and runs executables.
pliant_shared_library(pliant c/exports.map)
target_link_libraries(pliant PRIVATE pliant_serialize pliant_ops pliant_vm)
# A system's libstdc++ may be older than this compiler's, and no C++ crosses the API. But a sanitizer cannot intercept
# the calls into a private copy.
if(NOT PLIANT_SANITIZE)
  target_link_options(pliant PRIVATE -static-libstdc++)
endif()
set_target_properties(pliant PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
add_library(pliant::pliant ALIAS pliant)
include(package/Install.cmake)

# libpliant_compiler is everything, and the one place where LLVM is linked.
file(GLOB compiler_sources CONFIGURE_DEPENDS compiler/*.cpp)
pliant_shared_library(pliant_compiler compiler/exports.map ${compiler_sources})
set(layers pliant_frontends pliant_compiler_core pliant_codegen pliant_serialize pliant_ops pliant_vm)
target_link_libraries(pliant_compiler PRIVATE ${layers} PUBLIC fmt::fmt)
target_include_directories(pliant_compiler PUBLIC ${PROJECT_SOURCE_DIR})
list(JOIN layers "," layers)
set_target_properties(pliant_compiler PROPERTIES LINK_LIBRARY_OVERRIDE "WHOLE_ARCHIVE,${layers}")

add_subdirectory(python)
