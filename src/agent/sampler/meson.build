agent_sources += files(
  'actions.c',
  'relay.c',
  'restart.c',
  'sampler.c',
  'signal-stack.c',
  'signals.c',
  'timer.c',
)
