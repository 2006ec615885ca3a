test('data', find_program('test-data'), suite: 'data', kwargs: test_options)
