lock_scenes = executable(
  'lock-scenes',
  'scenes.c',
  'scenes-behaviour.c',
  'scenes-duels.c',
  'scenes-kernel.c',
  'scenes-stuck.c',
  'scenes-waiting.c',
  dependencies: [glib_dep, threads_dep, dependency('openmp')],
  kwargs: program_options,
)

# The agent's side table, on a clock that the test moves.
simulated_contention = static_library(
  'simulated-contention',
  'test-contention.c',
  '../../../src/agent/locks/contention.c',
  c_args: '-Dclock_gettime=read_simulated_clock',
  dependencies: [profile_dep, support_dep],
)

test(
  'locks',
  executable(
    'test-locks',
    'main.c',
    'test-totals.c',
    'test-kernel.c',
    'test-recording.c',
    link_with: simulated_contention,
    dependencies: [record_dep, formats_dep, support_dep],
  ),
  suite: 'locks',
  depends: [agent_lib, lock_scenes, stoker_exe],
  kwargs: timed_test_options,
)
