test(
  'formats',
  executable(
    'test-formats',
    'main.c',
    'profiles.c',
    'test-corpus.c',
    'test-export.c',
    'test-fixtures.c',
    'test-input.c',
    'test-json.c',
    'test-peers.c',
    'test-pprof.c',
    'test-text.c',
    dependencies: [formats_dep, support_dep],
  ),
  suite: 'formats',
  kwargs: test_options,
)

subdir('capture')
subdir('native')
