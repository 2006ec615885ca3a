json_glib_dep = dependency('json-glib-1.0', include_type: 'system')

support_lib = static_library(
  'test-support',
  'checks.c',
  'paths.c',
  'run.c',
  c_args: [
    '-DSTK_TEST_BUILD_ROOT="@0@"'.format(meson.project_build_root()),
    '-DSTK_TEST_SOURCE_ROOT="@0@"'.format(meson.project_source_root()),
  ],
  include_directories: tests_inc,
  dependencies: [json_glib_dep, math_dep],
)

support_dep = declare_dependency(
  link_with: support_lib,
  include_directories: tests_inc,
  dependencies: [json_glib_dep, math_dep],
)
