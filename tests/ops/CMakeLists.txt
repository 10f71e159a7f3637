pliant_test(ops pliant_ops)
