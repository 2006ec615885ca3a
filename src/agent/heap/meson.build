agent_sources += files(
  'allocator.c',
  'countdown.c',
  'cpython.c',
  'heap.c',
  'interrupt.c',
  'leaks.c',
  'live-set.c',
  'malloc.c',
  'operators.c',
  'pause.c',
  'profiler.c',
  'resume.c',
)
