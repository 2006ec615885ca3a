runtimes_sources += files('dotnet.c')
