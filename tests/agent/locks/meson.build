lock_scenes = executable(
  'lock-scenes',
  'scenes.c',
  'scenes-behaviour.c',
  'scenes-duels.c',
  'scenes-kernel.c',
  'scenes-stuck.c',
  'scenes-waiting.c',
  dependencies: [glib_dep, threads_dep],
  kwargs: program_options,
)

test(
  'locks',
  executable(
    'test-locks',
    'main.c',
    'test-book.c',
    'test-kernel.c',
    'test-recording.c',
    dependencies: [record_dep, support_dep],
  ),
  suite: 'locks',
  depends: [agent_lib, lock_scenes, stoker_exe],
  kwargs: test_options,
)
