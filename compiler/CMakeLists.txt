add_subdirectory(codegen)
pliant_layer(compiler_core USES vm ops codegen EXCLUDE codegen/*
             ROOMS codegen shape ir lowering builder operators passes emit stateful explain)
