agent_sources += files('sampler.c')
