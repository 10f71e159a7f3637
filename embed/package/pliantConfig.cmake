include(${CMAKE_CURRENT_LIST_DIR}/pliantTargets.cmake)

# The compiler is installed on request, beside libpliant.
set(pliant_compiler_FOUND FALSE)
get_filename_component(_pliant_compiler ${CMAKE_CURRENT_LIST_DIR}/../../libpliant_compiler.so ABSOLUTE)
if(EXISTS ${_pliant_compiler})
  set(pliant_compiler_FOUND TRUE)
  if(NOT TARGET pliant::compiler)
    add_library(pliant::compiler SHARED IMPORTED)
    set_target_properties(pliant::compiler PROPERTIES IMPORTED_LOCATION ${_pliant_compiler}
                                                      INTERFACE_LINK_LIBRARIES pliant::pliant)
  endif()
elseif(pliant_FIND_REQUIRED_compiler)
  set(pliant_FOUND FALSE)
  set(pliant_NOT_FOUND_MESSAGE "Pliant's compiler is not installed; `cmake --install` adds it with --component compiler")
endif()
unset(_pliant_compiler)
