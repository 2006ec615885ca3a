# The agent compiles these itself, with its own flags.
arch_sources = {
  'x86_64': files('x86-64/constants.c', 'x86-64/context.c', 'x86-64/instructions.c'),
}[host_machine.cpu_family()]

arch_lib = static_library('arch', arch_sources, include_directories: src_inc)
arch_dep = declare_dependency(link_with: arch_lib, include_directories: src_inc)
