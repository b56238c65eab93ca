programs += {
  'cordon-account': files('main.c'),
}
