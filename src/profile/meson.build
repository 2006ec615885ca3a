profile_lib = static_library(
  'stoker-profile',
  'builder.c',
  'builder-intern.c',
  'error.c',
  'hash-index.c',
  'heap-tracker.c',
  'large.c',
  'profile.c',
  'schema.c',
  'table.c',
  'text.c',
  include_directories: src_inc,
  dependencies: glib_dep,
)

profile_dep = declare_dependency(
  link_with: profile_lib,
  include_directories: src_inc,
  dependencies: glib_dep,
)
