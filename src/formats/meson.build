formats_sources = files(
  'arena.c',
  'copier.c',
  'export.c',
  'extract.c',
  'firefox-tables.c',
  'firefox-threads.c',
  'firefox-write.c',
  'firefox.c',
  'folded-write.c',
  'folded.c',
  'format.c',
  'gecko.c',
  'heaptrack.c',
  'id-map.c',
  'import.c',
  'input.c',
  'json.c',
  'load-limits.c',
  'load.c',
  'memory-watch.c',
  'merge.c',
  'output.c',
  'perf-script-line.c',
  'perf-script.c',
  'perf-tally.c',
  'pprof-labels.c',
  'pprof-schema.c',
  'pprof-write.c',
  'pprof.c',
  'protobuf.c',
  'recognise.c',
  'slices.c',
  'span.c',
  'speedscope-write.c',
  'speedscope.c',
  'stoker.c',
  'svg.c',
  'trace-event.c',
  'trim.c',
  'unwrap.c',
  'v8-tree.c',
  'v8.c',
)
formats_sources += import('gnome').compile_resources(
  'svg-resources',
  'svg.gresource.xml',
  c_name: 'stk_svg',
)

formats_deps = [
  profile_dep,
  analysis_dep,
  gio_dep,
  gio_unix_dep,
  math_dep,
  dependency('libzstd', include_type: 'system'),
  dependency('yajl', include_type: 'system'),
  dependency('zlib', include_type: 'system'),
]

subdir('capture')
subdir('native')

formats_lib = static_library(
  'stoker-formats',
  formats_sources,
  c_pch: gio_pch,
  dependencies: formats_deps,
)

formats_dep = declare_dependency(link_with: formats_lib, dependencies: formats_deps)
