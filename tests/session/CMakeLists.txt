pliant_test(session pliant_session)
