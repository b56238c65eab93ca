programs += {
  'cordon-store': files('image.c', 'main.c', 'tar.c', 'workspace.c'),
}
