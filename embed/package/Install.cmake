# Installs libpliant as a package that names no absolute path, so that it may be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# A folder of its own, so that DLPack's header does not replace that of another package.
set(include_dir ${CMAKE_INSTALL_INCLUDEDIR}/pliant)
set(cmake_dir ${CMAKE_INSTALL_LIBDIR}/cmake/pliant)
set(pkgconfig_dir ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(TARGETS pliant EXPORT pliant LIBRARY INCLUDES DESTINATION ${include_dir})
# The compilers of conda-forge add their own folder, and the library would prefer that to the system's.
install(CODE "set(library \"${CMAKE_INSTALL_LIBDIR}/$<TARGET_FILE_NAME:pliant>\")
              cmake_path(ABSOLUTE_PATH library BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
              file(RPATH_REMOVE FILE \"\$ENV{DESTDIR}\${library}\")")
install(FILES include/pliant.h include/pliant.hpp DESTINATION ${include_dir})
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)
# The library holds code of libstdc++, fmt and others. The records of a finished build say whose.
find_package(Python REQUIRED COMPONENTS Interpreter)
cmake_path(GET CMAKE_MAKE_PROGRAM PARENT_PATH ninja_dir)
set(licenses ${CMAKE_CURRENT_BINARY_DIR}/third-party)
# The lock keeps a second installation from removing the folder while this one copies it.
install(CODE "file(LOCK [[${licenses}.lock]] GUARD PROCESS)
              file(REMOVE_RECURSE [[${licenses}]])
              execute_process(COMMAND [[${CMAKE_COMMAND}]] -E env [[PATH=${ninja_dir}]] [[${Python_EXECUTABLE}]]
                                      [[${PROJECT_SOURCE_DIR}/embed/python/distribution/licenses.py]]
                                      [[${PROJECT_BINARY_DIR}]] pliant [[${licenses}]]
                              COMMAND_ERROR_IS_FATAL ANY)")
install(DIRECTORY ${licenses} TYPE DOC)

get_target_property(dlpack_include dlpack::dlpack INTERFACE_INCLUDE_DIRECTORIES)
install(FILES ${dlpack_include}/dlpack/dlpack.h DESTINATION ${include_dir}/dlpack)

install(EXPORT pliant NAMESPACE pliant:: FILE pliantTargets.cmake DESTINATION ${cmake_dir})
install(FILES package/pliantConfig.cmake DESTINATION ${cmake_dir})
write_basic_package_version_file(pliantConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/pliantConfigVersion.cmake DESTINATION ${cmake_dir})

cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}
           OUTPUT_VARIABLE include_from_lib)
configure_file(package/pliant.pc.in pliant.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/pliant.pc DESTINATION ${pkgconfig_dir})
