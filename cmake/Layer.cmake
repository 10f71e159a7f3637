# No layer is built while a file of the product knows of an architecture that should not.
block()
  file(GLOB folders RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/[a-z]*/CMakeLists.txt)
  list(REMOVE_ITEM folders tests/CMakeLists.txt)
  list(TRANSFORM folders REPLACE "CMakeLists.txt" "*.cpp" OUTPUT_VARIABLE units)
  list(TRANSFORM folders REPLACE "CMakeLists.txt" "*.h" OUTPUT_VARIABLE headers)
  file(GLOB_RECURSE sources RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS ${units} ${headers})
  file(WRITE ${PROJECT_BINARY_DIR}/product_sources "${sources}")
  add_custom_command(
    OUTPUT architecture.checked
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DSOURCES=${PROJECT_BINARY_DIR}/product_sources
            -P ${PROJECT_SOURCE_DIR}/cmake/CheckArchitecture.cmake
    COMMAND ${CMAKE_COMMAND} -E touch architecture.checked
    DEPENDS ${sources}
    COMMENT "Checking what knows of an architecture"
    VERBATIM)
  add_custom_target(pliant_architecture_check DEPENDS architecture.checked)
endblock()

# pliant_layer(NAME [USES layer...] [SEES folder...] [LINKS library...] [ROOMS subfolder...] [EXCLUDE pattern])
#
# Makes the static library pliant_NAME from every .cpp file below the current folder. Its files may include only their
# own folder, the layers that it uses, directly or not, and the folders of headers that it sees; anything else fails the
# build. ROOMS lists the subfolders from the bottom up. Each may include only itself and those before it, and the files
# beside them may include all. A room may have rooms of its own, such as matrix/x64, which come before it.
function(pliant_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "EXCLUDE" "USES;SEES;LINKS;ROOMS")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.h)
  if(arg_EXCLUDE)
    file(GLOB_RECURSE excluded ${arg_EXCLUDE})
    list(REMOVE_ITEM sources ${excluded})
  endif()
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  string(REGEX REPLACE "/.*" "" allowed ${folder})

  add_library(pliant_${name} STATIC ${sources} includes.checked)
  target_include_directories(pliant_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(pliant_${name} PRIVATE ${arg_LINKS})
  add_dependencies(pliant_${name} pliant_architecture_check)
  pliant_unite(pliant_${name})
  # A sanitized build may take these objects in place of its own.
  file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/pliant_${name}.objects CONTENT $<TARGET_OBJECTS:pliant_${name}>)
  foreach(layer IN LISTS arg_USES)
    target_link_libraries(pliant_${name} PUBLIC pliant_${layer})
    get_target_property(inherited pliant_${layer} PLIANT_FOLDERS)
    list(APPEND allowed ${inherited})
  endforeach()
  list(REMOVE_DUPLICATES allowed)
  set_target_properties(pliant_${name} PROPERTIES PLIANT_FOLDERS "${allowed}")

  list(APPEND allowed ${arg_SEES})
  list(JOIN allowed "|" pattern)
  list(JOIN arg_ROOMS "," rooms)
  add_custom_command(
    OUTPUT includes.checked
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DFOLDER=${folder} -DALLOWED=${pattern} -DROOMS=${rooms}
            -P ${PROJECT_SOURCE_DIR}/cmake/CheckIncludes.cmake
    COMMAND ${CMAKE_COMMAND} -E touch includes.checked
    DEPENDS ${sources}
    COMMENT "Checking what ${folder} includes"
    VERBATIM)
endfunction()
