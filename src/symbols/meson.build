symbols_args = []
symbols_deps = [
  arch_dep,
  base_dep,
  unwind_dep,
  dependency('libdw', include_type: 'system'),
  dependency('libelf', include_type: 'system'),
  dependency('liblzma'),
  dependency('libzstd'),
  dependency('zlib'),
  cc.find_library('iberty', has_headers: ['libiberty/demangle.h']),
  cc.find_library('Zydis', has_headers: ['Zydis/Zydis.h']),
  dependency('capstone', include_type: 'system').partial_dependency(compile_args: true),
  cc.find_library('dl', required: false),
]

# Inflating debug information is most of the wait for a first report, and this halves it.
deflate_dep = dependency('libdeflate', required: false)
if deflate_dep.found()
  symbols_args += '-DHAVE_LIBDEFLATE'
  symbols_deps += deflate_dep
endif

symbols_lib = static_library(
  'symbols',
  'binary.c',
  'build-id.c',
  'debug-search.c',
  'decode.c',
  'decompress.c',
  'demangle.c',
  'dotnet-names.c',
  'download.c',
  'dwarf-image.c',
  'dwarf-index.c',
  'dwarf-names.c',
  'elf-file.c',
  'file-copy.c',
  'go-symbols.c',
  'jit-symbols.c',
  'kernel-symbols.c',
  'plt.c',
  'symbol-table.c',
  'unwind-data.c',
  c_args: symbols_args,
  c_pch: gio_pch,
  dependencies: symbols_deps,
  include_directories: src_inc,
)

symbols_dep = declare_dependency(
  link_with: symbols_lib,
  dependencies: gio_dep,
  include_directories: src_inc,
)
