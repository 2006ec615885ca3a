subdir('capture')
subdir('native')
