analysis_deps = [profile_dep]

# Each is a file in metrics/; see metrics/scan.h. Metrics are listed in this order.
metric_families = [
  'time',
  'path',
  'heap',
  'locks',
  'holders',
]

metric_table = ''
metric_sources = []
foreach family : metric_families
  metric_table += ' FAMILY (@0@)'.format(family)
  metric_sources += 'metrics/@0@.c'.format(family)
endforeach

subdir('findings')

analysis_lib = static_library(
  'stoker-analysis',
  'edit/condense-heap.c',
  'edit/condense-rows.c',
  'edit/condenser.c',
  'edit/copier.c',
  'edit/forget.c',
  'edit/merge.c',
  'edit/peak.c',
  'edit/trim.c',
  findings_sources,
  'heap/account.c',
  'heap/cross-thread.c',
  'heap/heap-chart.c',
  'heap/heap-growth.c',
  'heap/heap.c',
  'heap/leak-check.c',
  'heap/sites.c',
  'heap/suppressions.c',
  'locks/deadlock.c',
  'locks/lock-names.c',
  'locks/locks.c',
  'metrics/heap-index.c',
  'metrics/metric.c',
  'metrics/weights.c',
  'query/conventions.c',
  'query/groups.c',
  'query/labels.c',
  'query/names.c',
  'query/order.c',
  'query/origin.c',
  'query/own-code.c',
  'query/paths.c',
  'query/recent.c',
  'query/runtime-work.c',
  'query/sample-runs.c',
  'query/scope.c',
  'query/selection.c',
  'query/shorten.c',
  'query/stack-list.c',
  'query/units.c',
  'timeline/chart.c',
  'timeline/jank.c',
  'timeline/mark-lanes.c',
  'timeline/marks.c',
  'timeline/processes.c',
  'timeline/threads.c',
  'timeline/timeline-series.c',
  'timeline/timeline.c',
  'timeline/tracks.c',
  'trees/call-tree-inverted.c',
  'trees/call-tree.c',
  'trees/diff.c',
  'trees/flame.c',
  'trees/functions.c',
  'trees/matching.c',
  'trees/palette.c',
  'trees/noise.c',
  'trees/siblings.c',
  'trees/source-lines.c',
  'waits/critical-path.c',
  'waits/delegation.c',
  'waits/gain.c',
  'waits/holding.c',
  'waits/idle.c',
  'waits/inference.c',
  'waits/overlaps.c',
  'waits/round-trips.c',
  'waits/run-end.c',
  'waits/schedule.c',
  'waits/shares.c',
  'waits/waits.c',
  configure_file(output: 'metric-families.h', configuration: {'STK_METRIC_FAMILIES': metric_table}),
  metric_sources,
  c_pch: gio_pch,
  include_directories: src_inc,
  dependencies: analysis_deps,
)

analysis_dep = declare_dependency(
  link_with: analysis_lib,
  include_directories: src_inc,
  dependencies: analysis_deps,
)
