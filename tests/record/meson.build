record_tests = executable(
  'test-record',
  'main.c',
  'recording.c',
  'test-command.c',
  'test-cpu.c',
  'test-faults.c',
  'test-ledger.c',
  'test-privacy.c',
  'test-reader.c',
  'test-tasks.c',
  'test-wall.c',
  c_pch: gio_pch,
  dependencies: [record_dep, formats_dep, support_dep],
)

foreach part : ['command', 'cpu', 'faults', 'ledger', 'privacy', 'reader', 'tasks', 'wall']
  test(
    'record-' + part,
    record_tests,
    suite: 'record',
    depends: [stoker_exe, agent_lib, scene_programs],
    kwargs: test_options + {'args': test_options['args'] + [part]},
  )
endforeach
