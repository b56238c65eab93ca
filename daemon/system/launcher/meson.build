programs += executable(
  'cordon-launcher',
  'main.c',
  dependencies: common,
  install: true,
  install_dir: libexec_dir,
)
