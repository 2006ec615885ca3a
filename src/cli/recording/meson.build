cli_sources += files('check.c', 'record.c')
cli_deps += record_dep
