programs += {
  'cordon-review': files(
    'apply.c',
    'changes.c',
    'classify.c',
    'commits.c',
    'layer.c',
    'main.c',
    'patch.c',
  ),
}
