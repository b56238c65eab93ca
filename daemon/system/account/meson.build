# Every start waits for it, and loading GLib would be a third of its time.
programs += executable(
  'cordon-account',
  'main.c',
  dependencies: [static_glib, common],
  install: true,
  install_dir: libexec_dir,
)
