agent_sources += files(
  'descriptors.c',
  'ends.c',
  'io.c',
  'polls.c',
  'real.c',
  'system-v.c',
  'wakeups.c',
)
