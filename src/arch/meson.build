arch_folders = {'x86_64': 'x86-64', 'aarch64': 'aarch64'}
arch_folder = arch_folders[host_machine.cpu_family()]

# The agent compiles these itself, with its own flags.
arch_sources = files(
  'list.c',
  'registers.c',
  arch_folder / 'constants.c',
  arch_folder / 'context.c',
  arch_folder / 'instructions.c',
)

foreign_arch_sources = []
foreach family, folder : arch_folders
  if folder != arch_folder
    foreign_arch_sources += files(folder / 'instructions.c')
  endif
endforeach

# For code that is linked without libgcc.
arch_freestanding_args = cc.get_supported_arguments('-mno-outline-atomics')

arch_lib = static_library('arch', arch_sources, foreign_arch_sources, include_directories: src_inc)
arch_dep = declare_dependency(link_with: arch_lib, include_directories: src_inc)
