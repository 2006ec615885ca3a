# What needs no session.
record_reader_source = files('reader.c')
record_ring_sources = record_reader_source + files('region.c')

record_agent_sources = files(
  'dispatch.c',
  'heap.c',
  'image.c',
  'install.c',
  'namespaces.c',
  'notices.c',
  'source.c',
  'strays.c',
  'timeline.c',
)

subdir('locks')
subdir('sampler')

record_sources += record_ring_sources + record_agent_sources
record_deps += [protocol_dep, math_dep]
