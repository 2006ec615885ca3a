agent_sources += files(
  'actions.c',
  'relay.c',
  'sampler.c',
  'signal-stack.c',
  'signals.c',
  'timer.c',
)
