agent_sources = files(
  'agent.c',
  'environment.c',
  'exec.c',
  'memory.c',
  'modules.c',
  'stacks.c',
  'threads.c',
  'writer.c',
)

# Without libc on the command line its symbols get no version, so the agent loads on any glibc
# from 2.17. Each folder lists what it imports and exports, and a test holds it to that.
agent_link_args = [
  '-nostdlib',
  '-Wl,-z,now,-z,nodelete',
  '-Wl,--push-state,--no-as-needed,-l:libdl.so.2,-l:libpthread.so.0,--pop-state',
]
agent_link_depends = []

subdir('heap')
subdir('locks')
subdir('sampler')

agent_lib = shared_library(
  'stoker-agent',
  agent_sources,
  protocol_sources,
  unwind_sources,
  c_args: ['-U_FORTIFY_SOURCE', '-fasynchronous-unwind-tables', '-fno-plt', '-fno-stack-protector'],
  link_args: agent_link_args,
  link_depends: agent_link_depends,
  include_directories: src_inc,
  gnu_symbol_visibility: 'hidden',
  override_options: ['b_sanitize=none', 'b_lundef=false', 'b_coverage=false', 'optimization=2'],
  install: true,
  install_dir: pkglibdir,
)
