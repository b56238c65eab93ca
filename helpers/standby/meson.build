# Static, since it starts in the workspace's view, which may have another C library.
programs += executable(
  'cordon-standby',
  'main.c',
  launch_sources,
  dependencies: [headers, glib.partial_dependency(compile_args: true, includes: true)],
  link_args: '-static-pie',
  override_options: ['b_pie=false', 'b_sanitize=none'],
  c_args: '-fPIE',
  install: true,
  install_dir: libexec_dir,
)
