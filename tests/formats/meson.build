test(
  'formats',
  executable(
    'test-formats',
    'main.c',
    'profiles.c',
    'test-corpus.c',
    dependencies: [formats_dep, support_dep],
  ),
  suite: 'formats',
  kwargs: test_options,
)

subdir('capture')
subdir('native')
