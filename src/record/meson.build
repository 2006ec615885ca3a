record_sources = []
record_deps = [formats_dep, profile_dep, symbols_dep, unwind_dep, threads_dep]

subdir('agent')

record_lib = static_library('record', record_sources, dependencies: record_deps)
record_dep = declare_dependency(link_with: record_lib, dependencies: record_deps)
