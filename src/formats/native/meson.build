formats_sources += files('native-formats.c')
