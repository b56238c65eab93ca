programs += {
  'cordon-scanner': files(
    'covers.c',
    'git-config.c',
    'git-files.c',
    'git-hidden.c',
    'judge.c',
    'links.c',
    'main.c',
    'origin.c',
    'program.c',
    'walk.c',
    'watch.c',
  ),
}
