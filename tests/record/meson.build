record_tests = executable(
  'test-record',
  'main.c',
  'recording.c',
  'rows.c',
  'test-budget.c',
  'test-code.c',
  'test-command.c',
  'test-cpu.c',
  'test-faults.c',
  'test-go.c',
  'test-ledger.c',
  'test-privacy.c',
  'test-reader.c',
  'test-tasks.c',
  'test-wall.c',
  c_pch: gio_pch,
  dependencies: [record_dep, formats_dep, support_dep],
)

timed_parts = ['budget', 'code', 'cpu', 'go', 'tasks', 'wall']
foreach part : timed_parts + ['command', 'faults', 'ledger', 'privacy', 'reader']
  options = part in timed_parts ? timed_test_options : test_options
  test(
    'record-' + part,
    record_tests,
    suite: 'record',
    depends: [stoker_exe, agent_lib, scene_programs],
    kwargs: options + {'args': options['args'] + [part]},
  )
endforeach

wakers = executable('wakers', 'wakers.c', override_options: ['b_sanitize=none'], dependencies: threads_dep)
readers = executable('readers', 'readers.c', override_options: ['b_sanitize=none'], dependencies: threads_dep)
relatives = executable('relatives', 'relatives.c', override_options: ['b_sanitize=none'], dependencies: threads_dep)
bad_pointers = executable('bad-pointers', 'bad-pointers.c', override_options: ['b_sanitize=none'])
test(
  'record-wakeups',
  executable('test-wakeups', 'recording.c', 'rows.c', 'test-wakeups.c', dependencies: [analysis_dep, record_dep, formats_dep, support_dep]),
  suite: 'record',
  depends: [stoker_exe, agent_lib, wakers, readers, relatives, bad_pointers],
  kwargs: timed_test_options,
)

# timeline.c stands in for the kernel.
stand_ins = []
foreach name : [
  'clock_getres',
  'stk_proc_read_name',
  'stk_proc_read_schedstat',
  'stk_proc_read_stat',
  'stk_proc_read_status',
  'stk_session_get_time',
  'stk_sleep_probe_look',
]
  stand_ins += '-Wl,--wrap=' + name
endforeach

test(
  'record-timelines',
  executable(
    'test-timelines',
    'rows.c',
    'test-timelines.c',
    'timeline.c',
    link_args: stand_ins,
    dependencies: [record_dep, support_dep],
  ),
  suite: 'record',
  kwargs: test_options,
)
