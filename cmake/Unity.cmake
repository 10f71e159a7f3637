# Most of the time that a file takes goes into the headers and templates that it shares with its neighbours, so the
# files of a folder are compiled as one unit. Their private names must therefore differ.
option(PLIANT_UNITY "Compile the files of each folder together" ON)

# pliant_unite(TARGET) does that for the target's files, except those with COMPILE_OPTIONS of their own.
function(pliant_unite target)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${folder})
    string(MAKE_C_IDENTIFIER ${folder} unit)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${unit})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${PLIANT_UNITY} UNITY_BUILD_MODE GROUP)
  # GCC takes an included source file for a header, where a member of a private type would be a mistake.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    set_target_properties(${target} PROPERTIES UNITY_BUILD_CODE_BEFORE_INCLUDE
                          "#pragma GCC diagnostic ignored \"-Wsubobject-linkage\"")
  endif()
endfunction()
