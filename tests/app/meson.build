test_app = executable(
  'test-app',
  'harness.c',
  'main.c',
  'profiles.c',
  'test-files.c',
  'test-input.c',
  'test-model.c',
  'test-pages.c',
  'test-recording.c',
  'test-shapes.c',
  dependencies: [app_dep, support_dep, dependency('gtk4-x11', include_type: 'system')],
)

foreach part : ['model', 'pages', 'input', 'shapes', 'files', 'recording', 'whole-path']
  test(
    'app-' + part,
    test_app,
    suite: 'app',
    depends: [stoker_app, compiled_schema],
    kwargs: test_options + {'args': test_options['args'] + ['-p', '/' + part]},
  )
endforeach
