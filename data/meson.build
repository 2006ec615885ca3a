datadir = get_option('datadir')

if get_option('app')
  subdir('desktop')
endif
