# As a user's program is linked: with both libraries, and through their public headers alone.
pliant_test(embed_compiler pliant pliant_compiler)
