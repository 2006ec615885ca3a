record_agent_sources += files('locks.c')
