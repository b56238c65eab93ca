programs += {
  'cordon-log': files('main.c'),
}
