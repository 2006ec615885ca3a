# The agent compiles these itself, with its own flags.
unwind_sources = files()

unwind_dep = declare_dependency(include_directories: src_inc)
