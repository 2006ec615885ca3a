formats_deps = [
  analysis_dep,
  capture_dep,
  perf_dep,
  stacks_dep,
  gio_unix_dep,
  dependency('yajl', include_type: 'system'),
]

svg_resources = import('gnome').compile_resources(
  'svg-resources',
  'svg/svg.gresource.xml',
  source_dir: 'svg',
  c_name: 'stk_svg',
)

# Every format, as the name of its StkFormat and its sources, in the order in which they are tried.
# Those that are hardest to tell go last.
formats = [
  ['stoker', 'stoker/stoker.c'],
  ['syscap', 'sysprof/syscap-read.c', 'sysprof/syscap-frames.c', 'sysprof/syscap-heap.c', 'sysprof/syscap-names.c', 'sysprof/syscap-write.c'],
  ['perf_data', 'perf/perf-data.c', 'perf/perf-deferred.c', 'perf/perf-file.c', 'perf/perf-kernel.c', 'perf/perf-replay.c', 'perf/perf-stacks.c', 'perf/perf-tally.c'],
  ['jfr', 'java/jfr.c', 'java/jfr-chunk.c', 'java/jfr-stacks.c'],
  ['jslb', 'firefox/jslb.c'],
  ['cprofile', 'python/cprofile.c', 'python/marshal.c'],
  ['go_text', 'go/go-text.c'],
  ['gperftools_cpu', 'gperftools/gperftools.c', 'gperftools/address-stacks.c'],
  ['gperftools_heap'],
  ['jemalloc', 'gperftools/jemalloc.c'],
  ['callgrind', 'valgrind/callgrind.c'],
  ['cachegrind'],
  ['massif', 'valgrind/massif.c'],
  ['firefox', 'firefox/firefox.c', 'firefox/firefox-tables.c', 'firefox/firefox-threads.c', 'firefox/firefox-write.c'],
  ['gecko', 'firefox/gecko.c'],
  ['speedscope', 'speedscope/speedscope.c', 'speedscope/speedscope-write.c'],
  ['v8', 'v8/v8.c', 'v8/v8-tree.c'],
  ['trace_event', 'v8/trace-event.c'],
  ['heaptrack', 'heaptrack/heaptrack.c'],
  ['perf_script', 'perf/perf-script.c', 'perf/perf-script-line.c'],
  ['go_traceback', 'go/go-traceback.c'],
  ['bpftrace', 'text/bpftrace.c'],
  ['dtrace', 'text/dtrace.c'],
  ['folded', 'text/folded.c', 'text/folded-line.c', 'text/folded-write.c'],
  ['pprof', 'pprof/pprof.c', 'pprof/pprof-labels.c', 'pprof/pprof-schema.c', 'pprof/pprof-write.c'],
  ['svg', 'svg/svg.c'],
]

format_table = ''
format_sources = []
foreach format : formats
  format_table += ' FORMAT (@0@)'.format(format[0])
  foreach i : range(1, format.length())
    format_sources += format[i]
  endforeach
endforeach

formats_lib = static_library(
  'stoker-formats',
  'comparison.c',
  'export.c',
  'extract.c',
  'format.c',
  'io/call-cycles.c',
  'io/call-graph.c',
  'io/import.c',
  'io/input.c',
  'io/json-writer.c',
  'io/json.c',
  'io/load-limits.c',
  'io/naming.c',
  'io/output.c',
  'io/protobuf.c',
  'io/slices.c',
  'io/str.c',
  'io/unwrap.c',
  'load.c',
  'recognise.c',
  'redact.c',
  'strangers.c',
  configure_file(output: 'table.h', configuration: {'STK_FORMATS': format_table}),
  format_sources,
  svg_resources,
  c_pch: gio_pch,
  include_directories: src_inc,
  dependencies: formats_deps,
)

formats_dep = declare_dependency(
  link_with: formats_lib,
  include_directories: src_inc,
  dependencies: formats_deps,
)
