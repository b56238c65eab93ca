programs += executable(
  'cordon-held',
  files(
    'changes.c',
    'diff.c',
    'main.c',
    'settle.c',
  ),
  dependencies: common,
  install: true,
  install_dir: libexec_dir,
)
