perf_lib = static_library(
  'stoker-perf',
  'open.c',
  'records.c',
  include_directories: src_inc,
  dependencies: base_dep,
)

perf_dep = declare_dependency(link_with: perf_lib, dependencies: base_dep)
