# What PLIANT_SANITIZE changes. docs/testing.md describes the presets that set it.
set(PLIANT_UNSANITIZED "" CACHE STRING "The layers whose objects are taken from PLIANT_PLAIN_BUILD")
set(PLIANT_PLAIN_BUILD ${PROJECT_SOURCE_DIR}/build/dev CACHE PATH "An up-to-date build without sanitizers")

add_compile_options(-fsanitize=${PLIANT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
# The libraries, the programs and Python share one copy of the sanitizer's runtime.
add_link_options(-fsanitize=${PLIANT_SANITIZE} $<$<NOT:$<BOOL:${PLIANT_FUZZ}>>:-shared-libsan>)
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=lib/linux OUTPUT_VARIABLE runtime_folder
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
list(APPEND CMAKE_BUILD_RPATH ${runtime_folder})

function(pliant_adjust_targets)
  # Saves the time of compiling what the tests of this build have no use for.
  foreach(layer IN LISTS PLIANT_UNSANITIZED)
    set(listing ${PLIANT_PLAIN_BUILD}/pliant_${layer}.objects)
    file(READ ${listing} objects)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${listing})
    set_target_properties(pliant_${layer} PROPERTIES SOURCES "${objects}" LINKER_LANGUAGE CXX)
  endforeach()
  # These call generated code, and this check reads the bytes before a function, where there may be no page.
  foreach(target pliant_vm pliant_ops codegen_tests ops_tests)
    if(TARGET ${target} AND NOT PLIANT_FUZZ)
      target_compile_options(${target} PRIVATE -fno-sanitize=function)
    endif()
  endforeach()
endfunction()
cmake_language(DEFER CALL pliant_adjust_targets)
