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
