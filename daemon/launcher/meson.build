programs += {
  'cordon-launcher': files('main.c'),
}
