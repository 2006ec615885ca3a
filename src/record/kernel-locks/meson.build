record_sources += files('pairing.c', 'source.c', 'tracepoints.c')
record_deps += dependency('libtraceevent', include_type: 'system')
