executable(
  'cordond',
  engine_sources,
  files(
    'git-unit.c',
    'helper.c',
    'main.c',
    'owner-slice.c',
    'polkit.c',
    'spare.c',
    'systemd.c',
    'units.c',
    'worker.c',
  ),
  dependencies: common,
  install: true,
  install_dir: libexec_dir,
)

subdir('account')
subdir('enter')
subdir('launcher')
subdir('log')
subdir('measure')
