# libonnxruntime stands in for ONNX Runtime's library. It has a folder of its own, so that it replaces the real one only
# for a program that is pointed at it.
set(folder ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/onnxruntime)

# A binary asks for the symbol version of the release that it was linked with, such as VERS_1.28.2. The loader only needs
# that version to be defined, and then accepts a symbol that has none. So every release gets an empty version.
set(first_release 10)
set(claimed_release 32) # What GetVersionString reports. Bindings refuse a library that is older than their headers.
set(last_release 48)
set(versions "PRIVATE { local: _*; };\n")
set(old_names)
foreach(minor RANGE ${first_release} ${last_release})
  foreach(patch RANGE 9)
    string(APPEND versions "VERS_1.${minor}.${patch} {};\n")
    # Until 1.18, the name of the library held its release too.
    if(minor LESS_EQUAL 18 AND patch LESS_EQUAL 3)
      list(APPEND old_names libonnxruntime.so.1.${minor}.${patch})
    endif()
  endforeach()
endforeach()
set(script ${CMAKE_CURRENT_BINARY_DIR}/versions.map)
file(CONFIGURE OUTPUT ${script} CONTENT "${versions}")

find_package(Threads REQUIRED)
find_package(Python REQUIRED COMPONENTS Interpreter)
set(header ${PLIANT_ONNXRUNTIME_HEADERS}/onnxruntime_c_api.h)
set(entries ${CMAKE_CURRENT_BINARY_DIR}/entries_generated.h)
add_custom_command(
  OUTPUT ${entries}
  COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/list_entries.py ${CMAKE_C_COMPILER} ${header} ${entries}
  DEPENDS list_entries.py ${header}
  COMMENT "Listing the entries of ONNX Runtime's API"
  VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(pliant_onnxruntime SHARED ${sources} ${entries})
pliant_unite(pliant_onnxruntime)
target_include_directories(pliant_onnxruntime SYSTEM PUBLIC ${PLIANT_ONNXRUNTIME_HEADERS})
target_include_directories(pliant_onnxruntime PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(pliant_onnxruntime PRIVATE PLIANT_VERSION="${PROJECT_VERSION}"
                           PLIANT_CLAIMED_RELEASE="1.${claimed_release}.0" PLIANT_LAST_RELEASE=${last_release})
# These are hundreds of small functions that only pass their arguments on.
target_compile_options(pliant_onnxruntime PRIVATE -O1)
target_link_libraries(pliant_onnxruntime PRIVATE pliant_compiler Threads::Threads)
# Threads of the library may outlive a dlclose.
target_link_options(pliant_onnxruntime PRIVATE LINKER:--version-script=${script},--as-needed,--no-undefined,-z,nodelete)
set_target_properties(pliant_onnxruntime PROPERTIES OUTPUT_NAME onnxruntime SOVERSION 1 LINK_DEPENDS ${script}
                                                    LIBRARY_OUTPUT_DIRECTORY ${folder})

# Python packages look for the library among onnxruntime's own files, which is where the wheel has it too.
set(package ${PROJECT_BINARY_DIR}/python/pliant/onnxruntime)
foreach(capi ${package}/capi ${package}/_path/module/onnxruntime/capi)
  file(MAKE_DIRECTORY ${folder} ${capi})
  file(CREATE_LINK ${folder}/libonnxruntime.so.1 ${capi}/libonnxruntime.so.1 SYMBOLIC)
endforeach()
foreach(name IN LISTS old_names)
  file(CREATE_LINK libonnxruntime.so.1 ${folder}/${name} SYMBOLIC)
endforeach()
