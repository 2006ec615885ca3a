# The tests also compile these themselves, with other compilers, linkers and flags.
symbols_subjects = [
  executable('subject', 'subject.c', link_args: '-Wl,--build-id', kwargs: program_options),
  executable(
    'subject-names',
    'subject-names.cc',
    cpp_args: '-Wno-unused-parameter',
    link_args: '-Wl,--build-id',
    kwargs: program_options,
  ),
]

test(
  'symbols',
  executable(
    'test-symbols',
    'main.c',
    'test-binary.c',
    'test-debug-files.c',
    'test-system.c',
    'test-text.c',
    dependencies: [symbols_dep, support_dep],
  ),
  depends: [symbols_subjects, stoker_exe, agent_lib],
  suite: 'symbols',
  kwargs: test_options,
)
