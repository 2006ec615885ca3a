libunwind_dep = dependency('libunwind', include_type: 'system')

unwind_test_dep = declare_dependency(
  link_with: static_library('unwind-test', 'space.c', 'trap.c', dependencies: [unwind_dep, glib_dep]),
  dependencies: [unwind_dep, glib_dep, support_dep, threads_dep],
)

# name: [compiler arguments, linker arguments]
scene_variants = {
  'plain': [['-fomit-frame-pointer'], []],
  'unoptimized': [['-O0', '-U_FORTIFY_SOURCE'], []],
  'frame-pointers': [['-fno-omit-frame-pointer'], []],
  'branch-tracking': {
    'x86_64': [['-fcf-protection'], ['-Wl,-z,ibtplt']],
    'aarch64': [['-mbranch-protection=pac-ret+leaf+b-key'], []],
  }[host_machine.cpu_family()],
  'debug-frame': [['-fno-asynchronous-unwind-tables'], []],
}
foreach linker : ['lld', 'mold']
  if cc.has_link_argument('-fuse-ld=' + linker)
    scene_variants += {linker: [[], ['-fuse-ld=' + linker]]}
  endif
endforeach

unwind_programs = []
foreach name, arguments : scene_variants
  unwind_programs += shared_module(
    'scenes-' + name,
    'scenes.c',
    c_args: arguments[0],
    link_args: ['-Wl,-z,lazy', arguments[1]],
    kwargs: program_options,
  )
endforeach

foreach name, arguments : {
  'unoptimized': scene_variants['unoptimized'],
  'frame-pointers': scene_variants['frame-pointers'],
  'static': [[], ['-static', '-Wl,--no-eh-frame-hdr']],
}
  unwind_programs += executable(
    'sleeper-' + name,
    'sleeper.c',
    c_args: arguments[0],
    link_args: arguments[1],
    include_directories: tests_inc,
    dependencies: threads_dep,
    kwargs: program_options,
  )
endforeach

unwind_programs += shared_module(
  'freestanding',
  arch_sources,
  foreign_arch_sources,
  unwind_sources,
  c_args: ['-fno-stack-protector', '-U_FORTIFY_SOURCE', arch_freestanding_args],
  link_args: '-nostdlib',
  include_directories: src_inc,
  kwargs: program_options,
)

foreach name, dependencies : {
  'limits': [libunwind_dep],
  'rules': [dependency('libdw', include_type: 'system')],
  'sleeping': [],
  'stepping': [libunwind_dep],
}
  test(
    'unwind-' + name,
    executable(
      'test-' + name,
      'test-' + name + '.c',
      c_args: [
        '-DSCENE_VARIANTS="@0@"'.format(' '.join(scene_variants.keys())),
        # libunwind stops at a signed return address.
        cc.get_supported_arguments('-mbranch-protection=none'),
      ],
      dependencies: [unwind_test_dep, dependencies],
    ),
    depends: unwind_programs,
    suite: 'unwind',
    kwargs: test_options,
  )
endforeach

executable('bench-unwind', 'bench-unwind.c', dependencies: [unwind_test_dep, libunwind_dep])
