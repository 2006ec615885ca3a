record_agent_sources = files(
  'dispatch.c',
  'heap.c',
  'image.c',
  'install.c',
  'namespaces.c',
  'notices.c',
  'reader.c',
  'region.c',
  'source.c',
)

subdir('locks')
subdir('sampler')

record_sources += record_agent_sources
record_deps += [protocol_dep, math_dep]
