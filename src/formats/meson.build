formats_sources = files(
  'folded.c',
  'format.c',
  'import.c',
  'input.c',
  'load.c',
  'recognise.c',
  'span.c',
  'stoker.c',
  'unwrap.c',
)
formats_deps = [
  profile_dep,
  gio_dep,
  gio_unix_dep,
  math_dep,
  dependency('libzstd', include_type: 'system'),
  dependency('yajl', include_type: 'system'),
  dependency('zlib', include_type: 'system'),
]

subdir('capture')
subdir('native')

formats_lib = static_library('stoker-formats', formats_sources, dependencies: formats_deps)

formats_dep = declare_dependency(link_with: formats_lib, dependencies: formats_deps)
