client_ui_library = static_library(
  'client_ui',
  files(
    'flags.c',
    'json.c',
    'table.c',
    'verbs.c',
  ),
  dependencies: [common, jansson, libsmartcols],
)
client_ui = declare_dependency(link_with: client_ui_library, dependencies: [common, jansson, libsmartcols])
