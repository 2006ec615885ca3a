# The agent compiles these itself, with its own flags.
unwind_sources = files(
  'cfi-apply.c',
  'cfi-program.c',
  'cfi-tables.c',
  'compile.c',
  'go-table.c',
  'go.c',
  'inspect.c',
  'leaf.c',
  'load.c',
  'rule.c',
  'search.c',
  'unwind.c',
)

unwind_lib = static_library('unwind', unwind_sources, include_directories: src_inc)

unwind_dep = declare_dependency(link_with: [unwind_lib, arch_lib], include_directories: src_inc)
