fixture_dep = declare_dependency(
  link_with: static_library('fixture', 'fixture.c', include_directories: tests_inc, dependencies: analysis_dep),
  include_directories: tests_inc,
  dependencies: analysis_dep,
)

test_analysis = executable(
  'test-analysis',
  'main.c',
  'test-condense.c',
  'test-culprits.c',
  'test-diff.c',
  'test-findings.c',
  'test-heap.c',
  'test-identity.c',
  'test-locks.c',
  'test-properties.c',
  'test-text.c',
  'test-timeline.c',
  'test-trees.c',
  'test-waits.c',
  c_pch: gio_pch,
  dependencies: [fixture_dep, formats_dep, support_dep],
)
test('analysis', test_analysis, suite: 'analysis', kwargs: test_options)
