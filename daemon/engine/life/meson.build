engine_sources += files(
  'capture.c',
  'health.c',
  'initializers.c',
  'lifecycle.c',
  'network-change.c',
  'provision.c',
  'recovery.c',
  'service-steps.c',
  'throwaway.c',
  'update.c',
)
