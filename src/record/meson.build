record_sources = files(
  'abilities.c',
  'clock.c',
  'control.c',
  'counters.c',
  'destination.c',
  'holder.c',
  'launch.c',
  'options.c',
  'output-log.c',
  'perf/events.c',
  'perf/queue.c',
  'perf/reader.c',
  'perf/records.c',
  'perf/schedule.c',
  'perf/source.c',
  'permissions.c',
  'place.c',
  'proc/source.c',
  'proc/watch.c',
  'procfs.c',
  'recorder.c',
  'session.c',
  'sources.c',
  'takeover.c',
  'task-reports.c',
  'task-rows.c',
  'tasks.c',
  'time/ledger.c',
  'time/probe.c',
  'time/wait-reason.c',
)
record_deps = [formats_dep, gio_unix_dep, threads_dep]

subdir('agent')
subdir('kernel-locks')

record_lib = static_library(
  'stoker-record',
  record_sources,
  c_pch: gio_pch,
  dependencies: record_deps,
)

record_dep = declare_dependency(link_with: record_lib, dependencies: record_deps)
