record_sources = files('folder.c', 'record.c')

engine_sources += files(
  'broadcast.c',
  'call.c',
  'folder.c',
  'job.c',
  'manager.c',
  'operation.c',
  'options.c',
  'record.c',
  'turnstile.c',
  'workspace.c',
)
