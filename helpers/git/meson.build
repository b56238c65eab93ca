programs += executable(
  'cordon-git',
  'main.c',
  dependencies: common,
  install: true,
  install_dir: libexec_dir,
)
