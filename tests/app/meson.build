harness_deps = [app_dep, support_dep, dependency('gtk4-x11', include_type: 'system')]
harness_dep = declare_dependency(
  link_with: static_library('harness', 'harness.c', dependencies: harness_deps),
  dependencies: harness_deps,
)

test_app = executable(
  'test-app',
  'main.c',
  'profiles.c',
  'test-endurance.c',
  'test-files.c',
  'test-input.c',
  'test-loop.c',
  'test-model.c',
  'test-pages.c',
  'test-recording.c',
  'test-shapes.c',
  c_pch: gtk_pch,
  dependencies: harness_dep,
)

janky = executable(
  'janky',
  'janky.c',
  dependencies: dependency('gtk4', include_type: 'system'),
  kwargs: program_options,
)

foreach part : ['model', 'pages', 'input', 'shapes', 'files', 'recording', 'whole-path', 'loop', 'endurance']
  test(
    'app-' + part,
    test_app,
    suite: 'app',
    depends: [stoker_app, compiled_schema, janky],
    kwargs: test_options + {'args': test_options['args'] + ['-p', '/' + part]},
  )
endforeach

if get_option('b_sanitize') == 'none'
  executable('bench-window', 'bench-window.c', dependencies: harness_dep)
endif
