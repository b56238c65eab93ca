# polkit reads only these folders, whatever the prefix.
install_data('org.cordon.policy', install_dir: '/usr/share/polkit-1/actions')
install_data('99-cordon-system-accounts.rules', install_dir: '/usr/share/polkit-1/rules.d')
install_subdir('examples', install_dir: get_option('datadir') / 'doc/cordon/polkit')
