# The agent compiles these itself, with its own flags.
protocol_sources = files('target.c')

protocol_lib = static_library('protocol', protocol_sources, include_directories: src_inc)
protocol_dep = declare_dependency(link_with: protocol_lib, include_directories: src_inc)
