native_subjects = [
  executable(
    'spinner',
    'spinner.c',
    c_args: ['-fno-omit-frame-pointer', '-fno-optimize-sibling-calls'],
    kwargs: program_options,
  ),
]
foreach letter : ['a', 'b']
  native_subjects += shared_module(
    'plugin-' + letter,
    'plugin.c',
    c_args: '-DPLUGIN_FUNCTION=plugin_' + letter,
    link_args: '-Wl,--build-id',
    kwargs: program_options,
  )
endforeach

sysprof_capture_dep = dependency('sysprof-capture-4', required: false, include_type: 'system')

test(
  'native',
  executable(
    'test-native',
    'main.c',
    'test-gperftools.c',
    'test-naming.c',
    'test-perf-data.c',
    'test-perf-tool.c',
    'test-resolver.c',
    'test-syscap.c',
    c_args: sysprof_capture_dep.found() ? '-DHAVE_SYSPROF_CAPTURE' : [],
    c_pch: gio_pch,
    dependencies: [analysis_dep, fuzz_checks_dep, support_dep, sysprof_capture_dep],
  ),
  depends: native_subjects,
  suite: 'native',
  kwargs: test_options,
)
