programs += executable(
  'cordon-init',
  'main.c',
  kwargs: static_program,
)
