programs += executable(
  'cordon-tool',
  files(
    'files.c',
    'git.c',
    'main.c',
    'monitor.c',
    'request.c',
    'status.c',
    'tree.c',
  ),
  dependencies: common,
  install: true,
  install_dir: libexec_dir,
)
