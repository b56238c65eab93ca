subdir('ui')
subdir('connect')
subdir('terminal')
subdir('project')
subdir('devcontainer')
subdir('create')
subdir('convert')
subdir('mcp')
subdir('verbs')

# Loading GLib and its own libraries would take a twentieth of an exec's time.
programs += executable(
  'cordon',
  'main.c',
  late_libraries,
  dependencies: [static_glib, client],
  install: true,
)
programs += executable(
  'cordon-verbs',
  'main-verbs.c',
  dependencies: client,
  install: true,
  install_dir: libexec_dir,
)
cp_unpacking_sources = files('cp/progress.c', 'cp/unpack.c')

programs += executable(
  'cordon-cp',
  files(
    'cp/main.c',
    'cp/objections.c',
    'cp/pack.c',
    'cp/progress.c',
    'cp/staging.c',
    'cp/unpack.c',
    'cp/workspace.c',
  ),
  dependencies: [client, libarchive],
  install: true,
  install_dir: libexec_dir,
)

programs += executable(
  'cordon-ssh',
  files('ssh/main.c', 'ssh/transfer.c'),
  dependencies: client,
  install: true,
  install_dir: libexec_dir,
)

programs += executable(
  'cordon-browser',
  files('browser/login-url.c', 'browser/main.c'),
  dependencies: client,
  install: true,
  install_dir: libexec_dir,
)
