agent_sources += files('dotnet.c', 'hotspot.c', 'own-memory.c', 'runtime.c', 'typed-stacks.c')
