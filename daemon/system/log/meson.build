programs += executable(
  'cordon-log',
  'main.c',
  dependencies: common,
  install: true,
  install_dir: libexec_dir,
)
