# Most of the time that a file takes goes into the headers and templates that it shares with its neighbours, so the
# files of one folder are compiled a few at a time. Their private names must therefore differ.
set(PLIANT_FILES_PER_UNIT 12 CACHE STRING "The most source files that are compiled together; 1 compiles each alone")

# pliant_unite(TARGET) does that for the target's .cpp files, except those with COMPILE_OPTIONS of their own.
function(pliant_unite target)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${folder})
    string(MAKE_C_IDENTIFIER ${folder} folder)
    list(APPEND folders ${folder})
    list(APPEND sources_in_${folder} ${source})
  endforeach()
  list(REMOVE_DUPLICATES folders)

  foreach(folder IN LISTS folders)
    list(LENGTH sources_in_${folder} count)
    math(EXPR units "(${count} + ${PLIANT_FILES_PER_UNIT} - 1) / ${PLIANT_FILES_PER_UNIT}")
    set(position 0)
    foreach(source IN LISTS sources_in_${folder})
      math(EXPR unit "${position} * ${units} / ${count}")
      math(EXPR position "${position} + 1")
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${unit})
    endforeach()
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # GCC takes an included source file for a header, where a member of a private type would be a mistake.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    set_target_properties(${target} PROPERTIES UNITY_BUILD_CODE_BEFORE_INCLUDE
                          "#pragma GCC diagnostic ignored \"-Wsubobject-linkage\"")
  endif()
endfunction()
