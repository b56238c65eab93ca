programs += executable(
  'cordond',
  files(
    'exec-socket.c',
    'git-unit.c',
    'helper.c',
    'mailbox.c',
    'main.c',
    'owner-slice.c',
    'polkit.c',
    'spare.c',
    'systemd.c',
    'units.c',
    'worker.c',
  ),
  dependencies: [engine, sanitizer_hooks],
  install: true,
  install_dir: libexec_dir,
)

subdir('account')
subdir('enter')
subdir('launcher')
subdir('log')
subdir('measure')
