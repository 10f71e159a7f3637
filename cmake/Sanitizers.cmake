# What PLIANT_SANITIZE changes. docs/testing.md describes the presets that set it.
set(PLIANT_UNSANITIZED "^$" CACHE STRING "A pattern for the sources whose objects are taken from PLIANT_PLAIN_BUILD")
set(PLIANT_PLAIN_BUILD ${PROJECT_SOURCE_DIR}/build/dev CACHE PATH "An up-to-date build without sanitizers")

add_compile_options(-fsanitize=${PLIANT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
# The libraries, the programs and Python share one copy of the sanitizer's runtime.
add_link_options(-fsanitize=${PLIANT_SANITIZE} $<$<NOT:$<BOOL:${PLIANT_FUZZ}>>:-shared-libsan>)
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=lib/linux OUTPUT_VARIABLE runtime_folder
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
list(APPEND CMAKE_BUILD_RPATH ${runtime_folder})

# Saves the time of compiling what the tests of this build have no use for.
function(pliant_borrow_objects target)
  foreach(property SOURCES SOURCE_DIR TYPE)
    get_target_property(${property} ${target} ${property})
  endforeach()
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${SOURCE_DIR})
  foreach(source IN LISTS SOURCES)
    string(REPLACE "${SOURCE_DIR}/" "" name "${source}")
    if(name MATCHES "\\.cpp$" AND "${folder}/${name}" MATCHES "${PLIANT_UNSANITIZED}")
      list(REMOVE_ITEM SOURCES ${source})
      list(APPEND objects ${PLIANT_PLAIN_BUILD}/${folder}/CMakeFiles/${target}.dir/${name}.o)
    endif()
  endforeach()
  if(TYPE STREQUAL EXECUTABLE)
    # The first copy of an inline function is the one that is linked, so these come last. ThreadSanitizer would not see
    # a plain copy of shared_ptr synchronize.
    target_link_libraries(${target} PRIVATE ${objects})
  else()
    list(APPEND SOURCES ${objects})
  endif()
  set_target_properties(${target} PROPERTIES SOURCES "${SOURCES}" LINKER_LANGUAGE CXX)
endfunction()

function(pliant_adjust_targets)
  foreach(target pliant_codegen pliant_compiler_core pliant_frontends pliant_command)
    pliant_borrow_objects(${target})
  endforeach()
  # Without optimization, these headers are nearly half of the time that a file takes.
  foreach(target pliant_compiler_core pliant_frontends)
    target_precompile_headers(${target} PRIVATE ${PROJECT_SOURCE_DIR}/compiler/ir/builder.h)
  endforeach()
  # These call generated code, and this check reads the bytes before a function, where there may be no page.
  foreach(target pliant_vm pliant_ops codegen_tests ops_tests)
    if(TARGET ${target} AND NOT PLIANT_FUZZ)
      target_compile_options(${target} PRIVATE -fno-sanitize=function)
    endif()
  endforeach()
endfunction()
cmake_language(DEFER CALL pliant_adjust_targets)
