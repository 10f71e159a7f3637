pliant_test(vm pliant_vm)
target_compile_definitions(vm_tests PRIVATE PLIANT_BYTECODE_PAGE="${PROJECT_SOURCE_DIR}/docs/bytecode.md")
