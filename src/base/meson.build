base_deps = [gio_dep, math_dep]

base_lib = static_library(
  'stoker-base',
  'arena.c',
  'cgroups.c',
  'error.c',
  'hash-index.c',
  'id-map.c',
  'language.c',
  'large.c',
  'mapping-guard.c',
  'memory-limits.c',
  'parallel.c',
  'procfs-files.c',
  'procfs.c',
  'smaps.c',
  'sudo.c',
  'text.c',
  c_pch: gio_pch,
  include_directories: src_inc,
  dependencies: base_deps,
)

base_dep = declare_dependency(
  link_with: base_lib,
  include_directories: src_inc,
  dependencies: base_deps,
)
