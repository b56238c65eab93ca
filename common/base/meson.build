base_library = static_library(
  'base',
  files(
    'account.c',
    'address.c',
    'content.c',
    'dict-type.c',
    'error.c',
    'file.c',
    'git.c',
    'host-paths.c',
    'names.c',
    'path.c',
    'process.c',
    'quantity.c',
    'settings.c',
    'shell-split.c',
    'text.c',
    'variant.c',
    'yaml-tree.c',
  ),
  dependencies: [headers, glib, libsystemd, libyaml],
)
base = declare_dependency(link_with: base_library, dependencies: [headers, glib, libsystemd, libyaml])
