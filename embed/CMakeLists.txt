# pliant_shared_library(NAME FOLDER SOURCE...) makes a library of the files in FOLDER, which exports what the folder's
# exports.map lists.
function(pliant_shared_library name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(${name} SHARED ${sources} ${ARGN})
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_link_libraries(${name} PUBLIC $<BUILD_INTERFACE:dlpack::dlpack>)
  set(script ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/exports.map)
  # --as-needed leaves out libraries that only unused parts of a layer call, such as libzip from the runtime.
  target_link_options(${name} PRIVATE LINKER:--version-script=${script},--as-needed,--no-undefined)
  set_target_properties(${name} PROPERTIES LINK_DEPENDS ${script})
endfunction()

# libpliant loads and runs executables.
pliant_shared_library(pliant c)
pliant_unite(pliant)
target_compile_definitions(pliant PRIVATE PLIANT_VERSION="${PROJECT_VERSION}")
target_link_libraries(pliant PRIVATE pliant_session)
# A system's libstdc++ may be older than this compiler's, and no C++ crosses the API. But a sanitizer cannot intercept
# the calls into a private copy.
if(NOT PLIANT_SANITIZE)
  target_link_options(pliant PRIVATE -static-libstdc++)
  target_compile_definitions(pliant PRIVATE PLIANT_PRIVATE_CXX_LIBRARY)
endif()
# An audio thread must not be the one that has the loader look up a symbol.
target_link_options(pliant PRIVATE LINKER:-z,now)
# Templates leave many functions with equal code, and nothing in libpliant tells functions apart by their addresses.
include(CheckLinkerFlag)
check_linker_flag(CXX LINKER:--icf=all PLIANT_LINKER_FOLDS_CODE)
if(PLIANT_LINKER_FOLDS_CODE AND NOT PLIANT_SANITIZE)
  target_link_options(pliant PRIVATE LINKER:--icf=all)
endif()
set_target_properties(pliant PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
add_library(pliant::pliant ALIAS pliant)

include(package/Install.cmake)
if(PLIANT_RUNTIME_ONLY)
  return()
endif()

# libpliant_compiler has every layer below the server, and is the one place where LLVM is linked.
pliant_shared_library(pliant_compiler compiler c/errors.cpp)
set(layers pliant_session pliant_frontends pliant_compiler_core pliant_codegen pliant_serialize pliant_ops pliant_vm)
target_link_libraries(pliant_compiler PRIVATE ${layers} pliant PUBLIC fmt::fmt)
target_include_directories(pliant_compiler PUBLIC ${PROJECT_SOURCE_DIR})
list(JOIN layers "," layers)
set_target_properties(pliant_compiler PROPERTIES SOVERSION 0 LINK_LIBRARY_OVERRIDE "WHOLE_ARCHIVE,${layers}")

if(PLIANT_ONNXRUNTIME_HEADERS)
  add_subdirectory(ort)
endif()

include(package/InstallCompiler.cmake)
add_subdirectory(python)
