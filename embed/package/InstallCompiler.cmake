# The component `compiler` adds libpliant_compiler and libonnxruntime to an installed libpliant. It is large, so it is
# left out by default.
set(on_request COMPONENT compiler EXCLUDE_FROM_ALL)
if(TARGET pliant_onnxruntime)
  set(stand_in "[[$<TARGET_FILE:pliant_onnxruntime>]]")
endif()

install(FILES include/pliant_compiler.h include/pliant_compiler.hpp DESTINATION ${include_dir} ${on_request})
configure_file(package/pliant-compiler.pc.in pliant-compiler.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/pliant-compiler.pc DESTINATION ${pkgconfig_dir} ${on_request})
install(CODE "set(folder [[${CMAKE_INSTALL_LIBDIR}]])
              set(licenses [[${CMAKE_INSTALL_DOCDIR}/third-party-of-compiler]])
              cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
              cmake_path(ABSOLUTE_PATH licenses BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
              execute_process(COMMAND [[${CMAKE_COMMAND}]] -E env \"PATH=${ninja_dir}:\$ENV{PATH}\" [[${Python_EXECUTABLE}]]
                                      [[${PROJECT_SOURCE_DIR}/embed/python/distribution/install_compiler.py]]
                                      [[${PROJECT_BINARY_DIR}]] [[$<TARGET_SONAME_FILE:pliant_compiler>]]
                                      \"\$ENV{DESTDIR}\${folder}\" \"\$ENV{DESTDIR}\${licenses}\" ${stand_in}
                              COMMAND_ERROR_IS_FATAL ANY)" ${on_request})
