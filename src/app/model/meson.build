# All of the window that needs no display.
app_model_deps = [formats_dep, tables_dep, gio_unix_dep, dependency('yajl', include_type: 'system')]

app_model_lib = static_library(
  'stoker-app-model',
  'abilities.c',
  'colors.c',
  'command-line.c',
  'comparison.c',
  'discard.c',
  'document.c',
  'editor.c',
  'flame-zoom.c',
  'history.c',
  'host.c',
  'installation.c',
  'line-costs.c',
  'moment.c',
  'pages.c',
  'process-list.c',
  'query.c',
  'recording.c',
  'remedies.c',
  'searched-tree.c',
  'source-file.c',
  'steps.c',
  'time-range.c',
  'tracks.c',
  'tree-cache.c',
  'tree-rows.c',
  'wording.c',
  c_pch: gio_pch,
  dependencies: app_model_deps,
)

app_model_dep = declare_dependency(link_with: app_model_lib, dependencies: app_model_deps)
