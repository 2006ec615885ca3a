profile_deps = [base_dep]

profile_lib = static_library(
  'stoker-profile',
  'builder-intern.c',
  'builder-remove.c',
  'builder.c',
  'frames.c',
  'heap-tracker.c',
  'profile.c',
  'schema.c',
  'table.c',
  c_pch: gio_pch,
  include_directories: src_inc,
  dependencies: profile_deps,
)

profile_dep = declare_dependency(
  link_with: profile_lib,
  include_directories: src_inc,
  dependencies: profile_deps,
)
