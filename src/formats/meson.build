formats_sources = []
formats_deps = [profile_dep, gio_dep]

subdir('capture')
subdir('native')
