# The agent compiles these itself, with its own flags.
runtimes_sources = files(
  'dynamic-symbols.c',
  'frames.c',
  'list.c',
  'reading.c',
  'cpython/code.c',
  'cpython/cpython.c',
  'cpython/layouts.c',
  'cpython/locks.c',
  'cpython/qualify.c',
  'cpython/walk.c',
  'php/php.c',
  'php/walk.c',
  'ruby/describe.c',
  'ruby/qualify.c',
  'ruby/ruby.c',
  'ruby/symbols.c',
  'ruby/walk.c',
  'v8/bytecodes.c',
  'v8/code.c',
  'v8/describe.c',
  'v8/maglev.c',
  'v8/objects.c',
  'v8/v8.c',
  'v8/walk.c',
)
subdir('dotnet')
subdir('hotspot')

runtimes_lib = static_library('runtimes', runtimes_sources, include_directories: src_inc)

runtimes_dep = declare_dependency(link_with: runtimes_lib, include_directories: src_inc)
