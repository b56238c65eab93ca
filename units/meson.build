unit_dir = get_option('prefix') / 'lib/systemd/system'
sysusers_dir = get_option('prefix') / 'lib/sysusers.d'

configure_file(
  input: 'cordond.service.in',
  output: 'cordond.service',
  configuration: {'LIBEXEC_DIR': libexec_dir, 'SYSUSERS_DIR': sysusers_dir},
  install_dir: unit_dir,
)
install_data('cordon.slice', 'cordond-boot.service', install_dir: unit_dir)
install_symlink(
  'cordond-boot.service',
  pointing_to: '../cordond-boot.service',
  install_dir: unit_dir / 'multi-user.target.wants',
)
install_data('cordon.catalog', install_dir: get_option('prefix') / 'lib/systemd/catalog')
install_data('cordon.sysusers', rename: 'cordon.conf', install_dir: sysusers_dir)
meson.add_install_script('activate')
