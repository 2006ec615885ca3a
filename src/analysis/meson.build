analysis_deps = [profile_dep, gio_dep, math_dep]

analysis_lib = static_library(
  'stoker-analysis',
  'call-tree.c',
  'call-tree-inverted.c',
  'flame.c',
  'functions.c',
  'heap-index.c',
  'metric.c',
  'metric-heap.c',
  'metric-time.c',
  'names.c',
  'order.c',
  'paths.c',
  'quality.c',
  'recent.c',
  'sample-runs.c',
  'scope.c',
  'selection.c',
  'shorten.c',
  'source-lines.c',
  'threads.c',
  'units.c',
  'weights.c',
  dependencies: analysis_deps,
)

analysis_dep = declare_dependency(link_with: analysis_lib, dependencies: analysis_deps)
