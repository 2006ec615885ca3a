stacks_deps = [profile_dep, symbols_dep, unwind_dep]

stacks_lib = static_library(
  'stoker-stacks',
  'address-space.c',
  'code-files.c',
  'jit-frames.c',
  'mapping.c',
  'namer.c',
  'resolver-stacks.c',
  'resolver.c',
  'task-rows.c',
  'tasks.c',
  c_pch: gio_pch,
  include_directories: src_inc,
  dependencies: stacks_deps,
)

stacks_dep = declare_dependency(
  link_with: stacks_lib,
  include_directories: src_inc,
  dependencies: stacks_deps,
)
