cli_sources = files(
  'cli.c',
  'data.c',
  'diff.c',
  'export.c',
  'findings.c',
  'input.c',
  'locks.c',
  'lockstat/pid-file.c',
  'lockstat/options.c',
  'lockstat/sites.c',
  'lockstat/symbol-file.c',
  'lockstat/table.c',
  'main.c',
  'merge.c',
  'out-of-memory.c',
  'report.c',
  'sheet.c',
  'terminal.c',
  'view.c',
  'views/cross-thread.c',
  'views/functions.c',
  'views/heap.c',
  'views/locks.c',
  'views/markdown.c',
  'views/marks.c',
  'views/processes.c',
  'views/shared.c',
  'views/summary.c',
  'views/threads.c',
  'views/tree.c',
  'views/waits.c',
)
cli_deps = [formats_dep, tables_dep, dependency('yajl', include_type: 'system')]

subdir('recording')
subdir('servers')

stoker_exe = executable(
  'stoker',
  cli_sources,
  c_pch: gio_pch,
  dependencies: cli_deps,
  install: true,
)
