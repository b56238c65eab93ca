programs += {
  'cordon-measure': files('main.c'),
}
