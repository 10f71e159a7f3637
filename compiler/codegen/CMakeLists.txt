find_package(zstd CONFIG REQUIRED GLOBAL)
find_package(LLVM 22.1 CONFIG REQUIRED GLOBAL)
set_property(GLOBAL APPEND_STRING PROPERTY PLIANT_LIBRARY_VERSIONS " LLVM ${LLVM_VERSION}")
llvm_map_components_to_libnames(llvm_libraries X86CodeGen X86Desc X86Info AArch64CodeGen AArch64Desc AArch64Info Object ScalarOpts)

pliant_layer(codegen USES vm ops LINKS ${llvm_libraries} Threads::Threads)
target_include_directories(pliant_codegen SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
