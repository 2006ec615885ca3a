# Programs for the recorder's tests: name, source, compiler flags and linker flags.
variants = [
  ['cpu-scenes', 'cpu-scenes.c', [], ['-rdynamic']],
  ['cpu-scenes-debug-frame', 'cpu-scenes.c', ['-fno-asynchronous-unwind-tables'], []],
  ['cpu-scenes-static', 'cpu-scenes.c', [], ['-static']],
  ['code-scenes', 'code-scenes.c', [], []],
  ['fault-scenes', 'fault-scenes.c', [], []],
  ['launch-scenes', 'launch-scenes.c', [], []],
  ['server-scenes', 'server-scenes.c', [], []],
  ['slow-scenes', 'slow-scenes.c', [], []],
  ['task-scenes', 'task-scenes.c', [], []],
  ['wait-scenes', 'wait-scenes.c', [], []],
  ['wait-scenes-unoptimised', 'wait-scenes.c', ['-O0', '-fno-omit-frame-pointer'], []],
]

scene_programs = []
foreach variant : variants
  scene_programs += executable(
    variant[0],
    variant[1],
    c_args: cc.get_supported_arguments(
      '-fomit-frame-pointer',
      '-fno-optimize-sibling-calls',
    ) + variant[2],
    link_args: variant[3],
    include_directories: src_inc,
    dependencies: threads_dep,
    kwargs: program_options,
  )
endforeach

# One object, laid out by each linker. Those that are not installed are left out.
foreach linker : ['bfd', 'lld', 'mold']
  if cc.has_link_argument('-fuse-ld=' + linker)
    foreach layout, flags : {'pie': ['-pie'], 'fixed': ['-no-pie']}
      scene_programs += executable(
        'cpu-scenes-@0@-@1@'.format(linker, layout),
        objects: scene_programs[0].extract_all_objects(recursive: false),
        link_args: ['-fuse-ld=' + linker] + flags,
        dependencies: threads_dep,
        kwargs: program_options,
      )
    endforeach
  endif
endforeach

# Two plug-ins that differ only in the name of their function.
foreach name : ['a', 'b']
  scene_programs += shared_module(
    'scene-plugin-' + name,
    'plugin.c',
    c_args: ['-DFUNCTION=in_plugin_' + name],
    kwargs: program_options,
  )
endforeach
