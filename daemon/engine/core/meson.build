record_sources = files('folder.c', 'record.c')

engine_sources += files(
  'announce.c',
  'call.c',
  'folder.c',
  'job.c',
  'manager.c',
  'operation.c',
  'quota.c',
  'record.c',
  'workspace.c',
)
