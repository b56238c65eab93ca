programs += executable(
  'cordon-account',
  'main.c',
  dependencies: common,
  install: true,
  install_dir: libexec_dir,
)
