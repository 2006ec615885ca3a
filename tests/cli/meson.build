test_cli = executable(
  'test-cli',
  'main.c',
  'test-commands.c',
  'test-demo.c',
  'test-disassemble.c',
  'test-findings.c',
  'test-lockstat.c',
  'test-report.c',
  'test-shortage.c',
  dependencies: [fixture_dep, formats_dep, support_dep],
)
test('cli', test_cli, depends: [stoker_exe, demo_exe], suite: 'cli', kwargs: test_options)

test(
  'servers',
  find_program('test-servers'),
  depends: [stoker_exe, scene_programs],
  suite: 'cli',
  kwargs: test_options + {'args': []},
)
