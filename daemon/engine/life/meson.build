engine_sources += files(
  'capture.c',
  'health.c',
  'initializers.c',
  'lifecycle.c',
  'network-change.c',
  'provision.c',
  'recovery.c',
  'service.c',
  'throwaway.c',
  'update.c',
)
