programs += {
  'cordon-git': files('main.c'),
}
