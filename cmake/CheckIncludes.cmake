# Fails if a file below FOLDER includes a project header from outside the folders that ALLOWED matches.
file(GLOB_RECURSE files ${FOLDER}/*.cpp ${FOLDER}/*.h)
foreach(file IN LISTS files)
  file(STRINGS ${file} includes REGEX "^#include \"[a-z_.]+/")
  list(FILTER includes EXCLUDE REGEX "\"(${ALLOWED})/")
  if(includes)
    message(FATAL_ERROR "${file} may include only ${ALLOWED}, but has ${includes}")
  endif()
endforeach()
