agent_programs = [
  executable(
    'scenes',
    'scenes.c',
    'scenes-blocks.c',
    'scenes-fragile.c',
    'scenes-limits.c',
    'scenes-processes.c',
    'scenes-sandboxes.c',
    'scenes-threads.c',
    # Lazy binding needs more stack than some scenes leave themselves.
    link_args: '-Wl,-z,now',
    dependencies: [math_dep, threads_dep],
    kwargs: program_options,
  ),
  executable(
    'cxx-scenes',
    'cxx-scenes.cc',
    cpp_args: ['-fsized-deallocation', '-Wno-unused-parameter'],
    dependencies: threads_dep,
    kwargs: program_options,
  ),
  shared_module(
    'cxx-plugin',
    'cxx-plugin.cc',
    cpp_args: '-Wno-unused-parameter',
    kwargs: program_options,
  ),
  executable('leaks', 'leaks.c', dependencies: threads_dep, kwargs: program_options),
  shared_module('early', 'early.c', kwargs: program_options),
  shared_module('allocator', 'allocator.c', c_args: '-fno-builtin', kwargs: program_options),
  shared_module(
    'allocator-classic',
    'allocator.c',
    c_args: '-fno-builtin',
    link_args: '-Wl,--hash-style=sysv',
    kwargs: program_options,
  ),
  # A test builds this one again, against an old libc.
  executable('old-libc', 'old-libc.c', dependencies: threads_dep, kwargs: program_options),
  executable('small-static', 'small.c', link_args: '-static', kwargs: program_options),
  executable(
    'small-own-malloc',
    'small.c',
    'allocator.c',
    c_args: '-fno-builtin',
    kwargs: program_options,
  ),
  executable(
    'small-sanitized',
    'small.c',
    c_args: '-fsanitize=address',
    link_args: '-fsanitize=address',
    kwargs: program_options,
  ),
  executable(
    'annotated',
    'annotated.c',
    c_args: ['-Wpedantic', '-fno-pic'],
    link_args: '-no-pie',
    include_directories: src_inc,
    kwargs: program_options,
  ),
  executable(
    'annotated-cxx',
    'annotated-cxx.cc',
    cpp_args: '-Wpedantic',
    include_directories: src_inc,
    kwargs: program_options,
  ),
  executable(
    'self-profiled',
    'self-profiled.c',
    link_with: agent_lib,
    include_directories: src_inc,
    dependencies: threads_dep,
    kwargs: program_options,
  ),
]

foreach name, size : {'first': '100', 'second': '200'}
  agent_programs += shared_module(
    'plugin-' + name,
    'plugin.c',
    c_args: ['-DNAME=allocate_in_' + name, '-DSIZE=' + size],
    kwargs: program_options,
  )
endforeach

foreach name, c_args : {
  'inlined': ['-DWAY=INLINED'],
  'unoptimised': ['-DWAY=INLINED', '-O0'],
  'large': ['-DWAY=INLINED', '-falign-functions=65536'],
  'by-function': ['-DWAY=BY_FUNCTION'],
  'signal-stack': ['-DWAY=SIGNAL_STACK'],
}
  agent_programs += executable('bare-' + name, 'bare.c', c_args: c_args, kwargs: program_options)
endforeach
agent_programs += shared_module('bare', 'bare.c', c_args: '-DWAY=INLINED', kwargs: program_options)
