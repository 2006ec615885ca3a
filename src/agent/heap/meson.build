agent_sources += files(
  'allocator.c',
  'countdown.c',
  'cpython.c',
  'heap.c',
  'live-set.c',
  'malloc.c',
  'operators.c',
  'profiler.c',
)

# allocator.c edits the symbol table: it must not share a page with code, and needs its length.
agent_link_args += ['-Wl,-z,separate-code', '-Wl,--hash-style=both']
