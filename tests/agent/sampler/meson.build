# Lazy binding needs more stack than these programs leave themselves.
sampler_programs = [
  executable('timed', 'programs/timed.c', dependencies: threads_dep, kwargs: program_options),
  executable(
    'wary',
    'programs/wary.c',
    'programs/wary-handlers.c',
    'programs/wary-process.c',
    'programs/wary-signals.c',
    'programs/wary-stacks.c',
    dependencies: [math_dep, threads_dep],
    link_args: '-Wl,-z,now',
    kwargs: program_options,
  ),
  executable(
    'timed-static',
    'programs/timed.c',
    dependencies: threads_dep,
    link_args: '-static',
    kwargs: program_options,
  ),
]

test(
  'agent-sampler',
  executable(
    'test-sampler',
    'test-sampler.c',
    meson.project_source_root() / 'src/record/sources/agent/sampler/last-runs.c',
    dependencies: [profile_dep, support_dep],
  ),
  suite: 'sampler',
  depends: [agent_lib, stoker_exe, sampler_programs],
  kwargs: timed_test_options,
)

executable('confine', 'confine.c', dependencies: support_dep)
