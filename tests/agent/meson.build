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
  depends: agent_lib,
  kwargs: test_options,
)

subdir('locks')
subdir('sampler')
