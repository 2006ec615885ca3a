agent_sources += files(
  'c11.c',
  'condition.c',
  'futex.c',
  'locks.c',
  'mutex.c',
  'parking.c',
  'openmp.c',
  'parking-lot.c',
  'real.c',
  'runtime-locks.c',
  'rwlock.c',
  'semaphore.c',
  'sites.c',
  'spinlock.c',
  'waits.c',
  'contention.c',
)

agent_link_args += '-Wl,--version-script=' + meson.current_source_dir() / 'versions.map'
agent_link_depends += files('versions.map')
