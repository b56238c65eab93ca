store_library = static_library(
  'engine-store',
  files(
    'changes.c',
    'images.c',
    'secrets.c',
    'snapshots.c',
    'task.c',
    'volumes.c',
  ),
  dependencies: [engine_life],
)
engine_store = declare_dependency(link_with: store_library, dependencies: [engine_life])
