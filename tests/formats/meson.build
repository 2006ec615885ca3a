test(
  'formats',
  executable(
    'test-formats',
    'fuzz-load.c',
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

if cc.get_id() == 'clang'
  executable(
    'fuzz-load',
    'fuzz-load.c',
    include_directories: tests_inc,
    dependencies: formats_dep,
    link_args: '-fsanitize=fuzzer',
    build_by_default: false,
  )
endif

subdir('capture')
subdir('native')
