programs += executable(
  'cordon-measure',
  'main.c',
  dependencies: common,
  install: true,
  install_dir: libexec_dir,
)
