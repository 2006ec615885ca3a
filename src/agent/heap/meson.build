agent_sources += files('heap.c')
