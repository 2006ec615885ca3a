runtimes_sources += files(
  'code-cache.c',
  'describe.c',
  'first-frame.c',
  'hotspot.c',
  'layout.c',
  'objects.c',
  'reading.c',
  'threads.c',
  'walk.c',
)
