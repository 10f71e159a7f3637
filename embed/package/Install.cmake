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

get_target_property(dlpack_include dlpack::dlpack INTERFACE_INCLUDE_DIRECTORIES)
install(FILES ${dlpack_include}/dlpack/dlpack.h DESTINATION ${include_dir}/dlpack)

install(EXPORT pliant NAMESPACE pliant:: FILE pliantConfig.cmake DESTINATION ${cmake_dir})
write_basic_package_version_file(pliantConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/pliantConfigVersion.cmake DESTINATION ${cmake_dir})

cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}
           OUTPUT_VARIABLE include_from_lib)
configure_file(package/pliant.pc.in pliant.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/pliant.pc DESTINATION ${pkgconfig_dir})
