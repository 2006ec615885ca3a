record_go_sources = files(
  'cpu.c',
  'critical-sections.c',
  'goroutines.c',
  'heap.c',
  'layout.c',
  'locks.c',
  'program.c',
  'snapshot.c',
  'source.c',
  'wait-site.c',
)
