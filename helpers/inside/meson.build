programs += executable(
  'cordon-inside',
  'main.c',
  include_directories: top,
  kwargs: static_program,
)
