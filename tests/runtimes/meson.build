test(
  'frames',
  executable('test-frames', 'test-frames.c', dependencies: stacks_dep),
  suite: 'runtimes',
  kwargs: test_options,
)
