# The API under test comes from the shared library. The static layer only writes the files that it loads.
pliant_test(embed pliant pliant_serialize)
