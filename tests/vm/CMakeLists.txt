pliant_test(vm pliant_vm)
