record_agent_sources += files('sampler.c', 'tails.c')
