test(
  'frames',
  executable('test-frames', 'test-frames.c', dependencies: stacks_dep),
  suite: 'runtimes',
  kwargs: test_options,
)

runtime_programs = [
  executable('embedder', 'programs/embedder.c', dependencies: dependency('dl'), kwargs: program_options),
  executable('future-python', 'programs/future-python.c', export_dynamic: true, kwargs: program_options),
]

test(
  'python',
  executable('test-python', 'test-python.c', 'recordings.c', dependencies: support_dep),
  suite: 'runtimes',
  depends: [stoker_exe, agent_lib, runtime_programs],
  kwargs: timed_test_options,
)

test(
  'scripts',
  executable('test-scripts', 'test-scripts.c', 'recordings.c', dependencies: support_dep),
  suite: 'runtimes',
  depends: [stoker_exe, agent_lib],
  kwargs: timed_test_options,
)

# Both know the frames of x86-64 only.
if host_machine.cpu_family() == 'x86_64'
  machine_programs = [
    executable('fake-dotnet', 'programs/fake-dotnet.c', dependencies: dependency('dl'), kwargs: program_options),
    shared_library('coreclr', 'programs/fake-coreclr.c', link_args: '-Wl,-z,now', kwargs: program_options),
  ]
  javac = find_program('javac', required: false)
  if javac.found()
    machine_programs += custom_target(
      input: 'programs/Scenes.java',
      output: 'Scenes.class',
      command: [javac, '--release', '17', '-encoding', 'UTF-8', '-d', '@OUTDIR@', '@INPUT@'],
      build_by_default: true,
    )
  endif

  test(
    'machines',
    executable('test-machines', 'test-machines.c', 'recordings.c', dependencies: support_dep),
    suite: 'runtimes',
    depends: [stoker_exe, agent_lib, machine_programs],
    kwargs: timed_test_options,
  )
endif
