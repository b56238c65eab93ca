programs += executable(
  'cordon-enter',
  'main.c',
  dependencies: common,
  install: true,
  install_dir: libexec_dir,
)
