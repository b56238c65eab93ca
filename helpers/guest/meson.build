# It links only the C library, so it is built from the few shared files that need no other.
programs += executable(
  'cordon-guest',
  files(
    'attachment.c',
    'commands.c',
    'door.c',
    'etc.c',
    'files.c',
    'furnish.c',
    'isolation.c',
    'main.c',
    'processes.c',
    'reaper.c',
    'resident.c',
    'service-follow.c',
    'service-log.c',
    'service.c',
    'start.c',
  ),
  files(
    '../../common/wire/file-stream.c',
    '../../common/wire/guest-link.c',
    '../../common/wire/guest-stand-in.c',
  ),
  launch_sources,
  dependencies: [headers, glib.partial_dependency(compile_args: true, includes: true)],
  kwargs: static_program,
)
