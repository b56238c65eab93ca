# Every tool call starts it, and loading GLib would be half of its time.
programs += executable(
  'cordon-guard',
  files('main.c', 'scrub.c'),
  dependencies: [static_glib, common],
  install: true,
  install_dir: libexec_dir,
)
