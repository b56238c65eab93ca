programs += executable(
  'cordon-standby',
  'main.c',
  launch_sources,
  dependencies: [headers, glib.partial_dependency(compile_args: true, includes: true)],
  kwargs: static_program,
)
