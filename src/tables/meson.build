tables_lib = static_library(
  'stoker-tables',
  'cell.c',
  'functions.c',
  'heap.c',
  'instructions.c',
  'locks.c',
  'marks.c',
  'processes.c',
  'table.c',
  'threads.c',
  'waits.c',
  c_pch: gio_pch,
  dependencies: disassembly_dep,
)

tables_dep = declare_dependency(link_with: tables_lib, dependencies: disassembly_dep)
