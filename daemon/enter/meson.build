programs += {
  'cordon-enter': files('main.c'),
}
