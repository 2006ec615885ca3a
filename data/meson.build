datadir = get_option('datadir')

install_man('stoker.1')
install_data('completions/stoker.bash', rename: 'stoker', install_dir: datadir / 'bash-completion' / 'completions')
install_data('completions/_stoker', install_dir: datadir / 'zsh' / 'site-functions')
install_data('completions/stoker.fish', install_dir: datadir / 'fish' / 'vendor_completions.d')

if get_option('app')
  subdir('desktop')
  subdir('schemas')
endif
