capture_deps = [
  profile_dep,
  dependency('libzstd', include_type: 'system'),
  dependency('zlib', include_type: 'system'),
]

capture_lib = static_library(
  'stoker-capture',
  'changes.c',
  'column.c',
  'layout.c',
  'reader.c',
  'records.c',
  'writer.c',
  c_pch: gio_pch,
  include_directories: src_inc,
  dependencies: capture_deps,
)

capture_dep = declare_dependency(
  link_with: capture_lib,
  include_directories: src_inc,
  dependencies: capture_deps,
)
