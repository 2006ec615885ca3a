fuzz_checks_dep = declare_dependency(
  link_with: static_library(
    'fuzz-checks',
    '../fuzz/checks.c',
    include_directories: tests_inc,
    dependencies: formats_dep,
  ),
  dependencies: formats_dep,
)

test(
  'formats',
  executable(
    'test-formats',
    'main.c',
    'profiles.c',
    'test-call-graph.c',
    'test-corpus.c',
    'test-export.c',
    'test-fixtures.c',
    'test-input.c',
    'test-json.c',
    'test-limits.c',
    'test-misreads.c',
    'test-namesakes.c',
    'test-peers.c',
    'test-pprof.c',
    'test-text.c',
    c_pch: gio_pch,
    dependencies: [fuzz_checks_dep, support_dep],
  ),
  suite: 'formats',
  kwargs: test_options,
)

subdir('native')
