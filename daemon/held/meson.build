programs += {
  'cordon-held': files('changes.c', 'diff.c', 'main.c', 'settle.c'),
}
