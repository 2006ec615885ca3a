formats_sources += files('column.c', 'layout.c', 'reader.c', 'records.c', 'writer.c')
formats_deps += [dependency('libzstd'), dependency('zlib')]
