formats_deps += [symbols_dep, unwind_dep]
formats_sources += files(
  'address-space.c',
  'code-files.c',
  'jit-frames.c',
  'mapping.c',
  'namer.c',
  'native-formats.c',
  'resolver-stacks.c',
  'resolver.c',
)
