client_library = static_library(
  'client',
  files(
    'approval.c',
    'daemon.c',
    'draft.c',
    'flags.c',
    'follow.c',
    'json.c',
    'log-reader.c',
    'project-file.c',
    'prompt.c',
    'relay.c',
    'sources.c',
    'table.c',
    'user-lists.c',
    'verbs.c',
    'verbs/create.c',
    'verbs/exec.c',
    'verbs/logs.c',
    'verbs/ls.c',
    'verbs/net.c',
    'verbs/port.c',
    'verbs/rm.c',
    'verbs/sandbox.c',
    'verbs/secret.c',
    'verbs/start.c',
    'verbs/status.c',
  ),
  dependencies: [common, jansson],
)

client = declare_dependency(link_with: client_library, dependencies: [common, jansson])

executable('cordon', 'main.c', dependencies: client, install: true)
executable(
  'cordon-verbs',
  'main-verbs.c',
  dependencies: client,
  install: true,
  install_dir: libexec_dir,
)
