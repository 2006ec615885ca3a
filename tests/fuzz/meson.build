fuzz_link_args = []
foreach function : [
  'clock_gettime',
  'kill',
  'stk_binary_find',
  'stk_binary_open',
  'stk_kernel_symbols_new',
]
  fuzz_link_args += '-Wl,--wrap=' + function
endforeach

fuzz_deps = [fuzz_checks_dep, record_dep, support_dep]
fuzz_dep = declare_dependency(
  link_whole: static_library(
    'fuzz-targets',
    'code.c',
    'records.c',
    'rings.c',
    'stand-ins.c',
    'targets.c',
    dependencies: fuzz_deps,
  ),
  link_args: fuzz_link_args,
  dependencies: fuzz_deps,
)

test(
  'fuzz-seeds',
  executable('test-seeds', 'test-seeds.c', dependencies: fuzz_dep),
  depends: [native_subjects, unwind_programs],
  suite: 'fuzz',
  kwargs: test_options,
)

fuzzer = static_library('fuzzer-main', 'libfuzzer.c', dependencies: fuzz_deps)
if cc.get_id() == 'clang'
  executable(
    'fuzzer',
    link_whole: fuzzer,
    link_args: '-fsanitize=fuzzer',
    dependencies: fuzz_dep,
    build_by_default: false,
  )
endif
