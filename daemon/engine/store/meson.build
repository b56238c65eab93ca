engine_sources += files(
  'images.c',
  'secrets.c',
  'snapshots.c',
  'task.c',
  'volumes.c',
)
