stacks_deps = [profile_dep, runtimes_dep, symbols_dep, unwind_dep]

stacks_lib = static_library(
  'stoker-stacks',
  'address-space.c',
  'code-files.c',
  'frame-chain.c',
  'hidden-library.c',
  'interpreter.c',
  'jit-frames.c',
  'kernel-frames.c',
  'linked-runtime.c',
  'loaded-elf.c',
  'mapping.c',
  'namer.c',
  'process-memory.c',
  'resolver-runtimes.c',
  'resolver-stacks.c',
  'resolver.c',
  'script-frames.c',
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
