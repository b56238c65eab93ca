client_connect_library = static_library(
  'client_connect',
  files(
    'daemon.c',
    'engine.c',
    'follow.c',
    'images.c',
    'pending.c',
    'places.c',
    'remote.c',
    'ssh-config.c',
    'ssh-connection.c',
    'ssh-copy.c',
    'ssh-names.c',
  ),
  dependencies: [client_ui],
)
client_connect = declare_dependency(link_with: client_connect_library, dependencies: [client_ui])
