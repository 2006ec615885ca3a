executable('measure', 'measure.c', kwargs: program_options)
executable('deny-perf', 'deny-perf.c', kwargs: program_options)
shared_module('plugin', 'workloads/plugin.c', name_prefix: '', kwargs: program_options)

foreach name : ['alloc_churn', 'cpu_tree', 'lock_mix', 'make_folded', 'many_threads', 'patterns']
  executable(name, 'workloads' / name + '.c', dependencies: [threads_dep, dependency('dl')], kwargs: program_options)
endforeach

if get_option('b_sanitize') == 'none'
  executable('bench-queries', 'bench-queries.c', dependencies: formats_dep)
  executable('make-profile', 'make-profile.c', 'foreign-writers.c', dependencies: formats_dep)
  executable('repeat-capture', 'repeat-capture.c', dependencies: formats_dep)

  # At a tiny scale, only to keep the benchmarks working.
  test(
    'bench',
    find_program('run'),
    suite: 'bench',
    kwargs: test_options + {'args': ['--tap', '--scale', '0.002', '--runs', '1']},
  )
endif
