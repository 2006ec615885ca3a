subdir('programs')

test(
  'agent-symbols',
  find_program('symbols.sh'),
  suite: 'agent',
  depends: agent_lib,
  env: test_env,
  protocol: 'tap',
)

test(
  'agent-rings',
  executable(
    'test-rings',
    'test-rings.c',
    record_ring_sources,
    dependencies: [profile_dep, support_dep, threads_dep],
  ),
  suite: 'agent',
  depends: [agent_lib, agent_programs],
  kwargs: test_options,
)

test(
  'agent-heap',
  executable(
    'test-heap',
    'recording.c',
    'test-allocators.c',
    'test-blocks.c',
    'test-fragile.c',
    'test-header.c',
    'test-leaks.c',
    'test-limits.c',
    'test-processes.c',
    c_args: cc.has_argument('-Wa,-muse-unaligned-vector-move') ? ['-DHAS_UNALIGNED_MOVES'] : [],
    dependencies: [formats_dep, support_dep],
  ),
  suite: 'agent',
  depends: [agent_lib, agent_programs, stoker_exe],
  kwargs: test_options,
)

# Without address randomisation, whose range on new kernels is too wide for older sanitizers.
races_exe = executable(
  'races',
  'races.c',
  agent_lock_free_sources,
  record_reader_source,
  c_args: '-fsanitize=thread',
  include_directories: src_inc,
  link_args: '-fsanitize=thread',
  dependencies: [glib_dep, threads_dep],
  override_options: 'b_sanitize=none',
)
test(
  'agent-races',
  find_program('setarch'),
  args: ['--addr-no-randomize', races_exe, '--tap'],
  suite: 'agent',
  env: test_env,
  protocol: 'tap',
  timeout: 300,
)

subdir('locks')
subdir('sampler')
