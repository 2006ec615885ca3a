executable('measure', 'measure.c', kwargs: program_options)

foreach name : ['alloc_churn', 'cpu_tree', 'lock_mix', 'make_folded', 'many_threads']
  executable(name, 'workloads' / name + '.c', dependencies: threads_dep, kwargs: program_options)
endforeach
