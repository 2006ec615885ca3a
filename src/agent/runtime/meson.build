agent_sources += files('hotspot.c', 'own-memory.c', 'runtime.c', 'typed-stacks.c')
