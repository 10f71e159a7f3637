pliant_test(codegen pliant_codegen)
