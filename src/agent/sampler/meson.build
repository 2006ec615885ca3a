agent_sources += files(
  'actions.c',
  'causes.c',
  'restart.c',
  'sampler.c',
  'sharing.c',
  'signal-stack.c',
  'timer.c',
)
