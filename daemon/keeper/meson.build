subdir('init')
subdir('native')

keeper_reader_sources = files('gate.c', 'notices.c', 'scanner.c')

executable(
  'cordon-keeper',
  native_sources,
  files(
    'command.c',
    'gate.c',
    'idle.c',
    'main.c',
    'memory.c',
    'notices.c',
    'peers.c',
    'ports.c',
    'scanner.c',
    'service.c',
  ),
  dependencies: [common, libmount],
  install: true,
  install_dir: libexec_dir,
)
