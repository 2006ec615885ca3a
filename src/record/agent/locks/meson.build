record_agent_sources += files('book.c', 'image-locks.c', 'locks.c', 'open-waits.c')
