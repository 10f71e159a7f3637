# Fails if a file below ROOT/FOLDER includes a project header from outside the folders that ALLOWED matches, or if a
# file in one of ROOMS, a list with commas, includes one of FOLDER's from outside that room and those before it.
cmake_minimum_required(VERSION 3.25)

# check_includes(FOLDER WATCHED ALLOWED): of the includes that start with WATCHED, only ALLOWED folders may follow it.
function(check_includes folder watched allowed)
  file(GLOB_RECURSE files ${ROOT}/${folder}/*.cpp ${ROOT}/${folder}/*.h)
  foreach(file IN LISTS files)
    file(STRINGS ${file} includes REGEX "^#include \"[a-z_.]+/")
    list(FILTER includes INCLUDE REGEX "\"${watched}")
    list(FILTER includes EXCLUDE REGEX "\"${watched}(${allowed})/")
    if(includes)
      message(FATAL_ERROR "${file} may include only ${watched}${allowed}, but has ${includes}")
    endif()
  endforeach()
endfunction()

check_includes(${FOLDER} "" ${ALLOWED})

string(REPLACE "," ";" rooms "${ROOMS}")
set(below)
foreach(room IN LISTS rooms)
  list(APPEND below ${room})
  list(JOIN below "|" pattern)
  check_includes(${FOLDER}/${room} ${FOLDER}/ ${pattern})
endforeach()

# A folder that has rooms has no other subfolders.
set(entries)
foreach(room IN LISTS rooms)
  cmake_path(GET room PARENT_PATH parent)
  cmake_path(APPEND ROOT ${FOLDER} ${parent} * OUTPUT_VARIABLE beside)
  file(GLOB found RELATIVE ${ROOT}/${FOLDER} ${beside})
  list(APPEND entries ${found})
endforeach()
foreach(entry IN LISTS entries)
  if(IS_DIRECTORY ${ROOT}/${FOLDER}/${entry} AND NOT entry IN_LIST rooms)
    message(FATAL_ERROR "${FOLDER}/${entry} needs a place among the ROOMS in ${FOLDER}/CMakeLists.txt")
  endif()
endforeach()
