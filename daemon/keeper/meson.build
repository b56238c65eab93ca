subdir('init')
subdir('native')

keeper_library = static_library(
  'keeper',
  native_sources,
  files(
    'calls.c',
    'commands.c',
    'connections.c',
    'gate.c',
    'idle.c',
    'memory.c',
    'notes.c',
    'notices.c',
    'overlays.c',
    'ports.c',
    'run.c',
    'scanner.c',
    'service.c',
    'socketcall.c',
    'status.c',
    'why.c',
  ),
  dependencies: [common],
)
keeper = declare_dependency(link_with: keeper_library, dependencies: [common])

programs += executable(
  'cordon-keeper',
  files('main.c', 'native-driver.c', 'native-spawner.c', 'spare.c', 'standby.c'),
  dependencies: [keeper, sanitizer_hooks],
  install: true,
  install_dir: libexec_dir,
)

subdir('drivers')
