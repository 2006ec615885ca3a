foreach name : ['builder', 'heap-tracker']
  test(
    name,
    executable('test-' + name, 'test-@0@.c'.format(name), dependencies: profile_dep),
    suite: 'profile',
    kwargs: test_options,
  )
endforeach
