agent_sources += files('locks.c')
