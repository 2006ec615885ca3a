agent_sources += files('own-memory.c', 'runtime.c', 'typed-stacks.c')
