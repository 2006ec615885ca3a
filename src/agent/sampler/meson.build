agent_sources += files('actions.c', 'sampler.c', 'signal-stack.c', 'signals.c', 'timer.c')
