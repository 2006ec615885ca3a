agent_sources = files(
  'annotations.c',
  'bare-calls.c',
  'bindings.c',
  'code-search.c',
  'command-line.c',
  'entry.c',
  'environment.c',
  'exec.c',
  'file-lookups.c',
  'hooks.c',
  'imports.c',
  'loaded-symbols.c',
  'lookup.c',
  'memory.c',
  'modules.c',
  'pool.c',
  'resources.c',
  'rlimits.c',
  'sandbox.c',
  'seccomp.c',
  'sent-keys.c',
  'shell.c',
  'stack-memo.c',
  'stacks.c',
  'start.c',
  'state.c',
  'strings.c',
  'syscall.c',
  'sysprof.c',
  'threads.c',
  'writer.c',
)

# Without libc on the command line its symbols get no version, so the agent loads on any glibc
# from 2.17. Each folder lists what it imports and exports, and a test holds it to that.
agent_link_args = [
  '-nostdlib',
  '-Wl,-z,now,-z,nodelete',
  # bindings.c edits the symbol table, which must not share a page with code.
  '-Wl,-z,separate-code,--hash-style=gnu',
]
agent_link_depends = []

# For the test under ThreadSanitizer.
agent_lock_free_sources = files('heap/live-set.c', 'memory.c', 'pool.c', 'rlimits.c', 'writer.c')

subdir('heap')
subdir('locks')
subdir('runtime')
subdir('sampler')
subdir('wakeups')

agent_options = ['b_sanitize=none', 'b_lundef=false', 'b_coverage=false', 'optimization=2']

agent_code = static_library(
  'agent',
  agent_sources,
  arch_sources,
  protocol_sources,
  runtimes_sources,
  unwind_sources,
  c_args: [
    '-DSTK_INSIDE_AGENT',
    '-U_FORTIFY_SOURCE',
    '-fasynchronous-unwind-tables',
    '-fno-plt',
    '-fno-stack-protector',
    # Wide copies of values that were just stored in pieces stall the processor.
    '-fno-tree-vectorize',
    arch_freestanding_args,
    # A moved signal has no entry on a shadow stack, so the loader must not switch one on.
    cc.get_supported_arguments('-fcf-protection=branch'),
    # Callers with a misaligned stack get away with it in glibc's common paths.
    cc.get_supported_arguments('-Wa,-muse-unaligned-vector-move'),
  ],
  include_directories: src_inc,
  gnu_symbol_visibility: 'hidden',
  override_options: agent_options,
)

subdir('glibc-2.34')

agent_lib = shared_library(
  'stoker-agent',
  link_whole: agent_code,
  link_args: [
    agent_link_args,
    '-Wl,--push-state,--no-as-needed,-l:libdl.so.2,-l:libpthread.so.0,--pop-state',
  ],
  link_depends: [agent_link_depends, lean_agent_lib],
  override_options: agent_options,
  install: true,
  install_dir: pkglibdir,
)

install_headers('stoker.h')

pkgconfig = import('pkgconfig')
pkgconfig.generate(
  name: 'stoker',
  description: 'Annotations for the Stoker profiler',
  libraries: '-ldl',
)
agent_folder = '${prefix}' / pkglibdir
# The agent has to come before the allocator, even if the program calls nothing else in it.
pkgconfig.generate(
  name: 'stoker-agent',
  description: 'Stoker’s heap sampler, for use inside a program',
  requires: 'stoker',
  libraries: [
    '-L' + agent_folder,
    '-Wl,-rpath,' + agent_folder,
    '-Wl,--push-state,--no-as-needed,-lstoker-agent,--pop-state',
  ],
)
