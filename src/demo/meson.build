# Built as a distribution would build it, without frame pointers, and never sanitized: a sanitizer's
# allocator would keep the agent out.
demo_exe = executable(
  'stoker-demo',
  'demo.c',
  c_args: ['-fomit-frame-pointer', '-fno-optimize-sibling-calls', '-fno-builtin'],
  dependencies: threads_dep,
  override_options: ['b_sanitize=none', 'optimization=2', 'debug=true'],
  install: true,
)
