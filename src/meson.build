# Each folder may use only those that docs/architecture.md allows it; build-aux/lint checks that.
subdir('profile')
subdir('analysis')
subdir('unwind')
subdir('symbols')
subdir('formats')
subdir('protocol')
subdir('agent')
subdir('record')
subdir('demo')
subdir('cli')
if get_option('app')
  subdir('app')
endif
