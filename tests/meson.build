add_languages('cpp', native: false)

tests_inc = include_directories('.')

test_env = environment()
test_env.set('G_DEBUG', 'fatal-warnings')
test_env.set('G_SLICE', 'always-malloc')
test_env.set('DEBUGINFOD_URLS', '')
test_env.set('GIO_USE_VFS', 'local')
test_env.set('LC_ALL', 'C.UTF-8')
test_env.set('STK_TEST_BUILD_ROOT', meson.project_build_root())
test_env.set('STK_TEST_SOURCE_ROOT', meson.project_source_root())
test_env.set('UBSAN_OPTIONS', 'halt_on_error=1:print_stacktrace=1')
test_env.set('XDG_CACHE_HOME', meson.project_build_root() / 'tests/cache')

# What every GLib test passes to test().
test_options = {'env': test_env, 'protocol': 'tap', 'args': ['--tap', '-k'], 'timeout': 300}
# Tests of recorded times raise their priority, so two at once would take the CPUs from each other.
timed_test_options = test_options + {'is_parallel': false, 'priority': 1}

# Programs that tests profile are built as a distribution would build them, in every build.
program_options = {
  'override_options': ['b_sanitize=none', 'optimization=2', 'debug=true'],
}

subdir('support')
subdir('programs')
subdir('profile')
subdir('capture')
subdir('analysis')
subdir('unwind')
subdir('runtimes')
subdir('symbols')
subdir('formats')
subdir('agent')
subdir('record')
subdir('fuzz')
subdir('cli')
subdir('data')
subdir('bench')
if get_option('app')
  subdir('app')
endif
