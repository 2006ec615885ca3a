disassembly_lib = static_library(
  'stoker-disassembly',
  'disassembly.c',
  c_pch: gio_pch,
  dependencies: [analysis_dep, symbols_dep],
)

disassembly_dep = declare_dependency(link_with: disassembly_lib, dependencies: analysis_dep)
