cli_sources = files(
  'cli.c',
  'data.c',
  'input.c',
  'main.c',
  'report.c',
  'sheet.c',
  'terminal.c',
  'view.c',
  'views/functions.c',
  'views/summary.c',
  'views/threads.c',
  'views/tree.c',
)
cli_deps = [analysis_dep, formats_dep]

subdir('recording')

stoker_exe = executable('stoker', cli_sources, dependencies: cli_deps, install: true)
