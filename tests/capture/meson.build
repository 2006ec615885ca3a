test(
  'capture',
  executable('test-capture', 'test-capture.c', dependencies: [formats_dep, support_dep, dependency('libzstd')]),
  suite: 'capture',
  kwargs: test_options,
)

test('capture-versions', find_program('test-versions'), suite: 'capture', kwargs: test_options)
