engine_sources += files(
  'images.c',
  'scratch.c',
  'secrets.c',
  'snapshots.c',
  'task.c',
  'volumes.c',
)
