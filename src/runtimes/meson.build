# The agent compiles these itself, with its own flags.
runtimes_sources = files(
  'dynamic-symbols.c',
  'frames.c',
  'list.c',
  'cpython/code.c',
  'cpython/cpython.c',
  'cpython/layouts.c',
  'cpython/locks.c',
  'cpython/qualify.c',
  'cpython/walk.c',
)
subdir('hotspot')

runtimes_lib = static_library('runtimes', runtimes_sources, include_directories: src_inc)

runtimes_dep = declare_dependency(link_with: runtimes_lib, include_directories: src_inc)
