support_library = static_library(
  'support',
  files(
    'channel.c',
    'content.c',
    'event.c',
    'held.c',
    'kernel-file.c',
    'netlink.c',
    'privilege.c',
    'sandbox.c',
    'shield.c',
    'tree.c',
    'user-namespace.c',
    'work.c',
  ),
  dependencies: [common, libcap],
)

support = declare_dependency(link_with: support_library, dependencies: [common, libcap])
