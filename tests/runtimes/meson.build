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
  executable('test-python', 'test-python.c', dependencies: support_dep),
  suite: 'runtimes',
  depends: [stoker_exe, agent_lib, runtime_programs],
  kwargs: test_options,
)
