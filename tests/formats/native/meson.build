native_subjects = []
foreach letter : ['a', 'b']
  native_subjects += shared_module(
    'plugin-' + letter,
    'plugin.c',
    c_args: '-DPLUGIN_FUNCTION=plugin_' + letter,
    kwargs: program_options,
  )
endforeach

test(
  'native',
  executable('test-native', 'main.c', 'test-resolver.c', dependencies: [formats_dep, support_dep]),
  depends: native_subjects,
  suite: 'native',
  kwargs: test_options,
)
