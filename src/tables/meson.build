tables_lib = static_library(
  'stoker-tables',
  'cell.c',
  'functions.c',
  'heap.c',
  'locks.c',
  'marks.c',
  'processes.c',
  'table.c',
  'threads.c',
  c_pch: gio_pch,
  dependencies: analysis_dep,
)

tables_dep = declare_dependency(link_with: tables_lib, dependencies: analysis_dep)
