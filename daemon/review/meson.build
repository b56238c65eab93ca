programs += {
  'cordon-review': files(
    'apply.c',
    'below.c',
    'changes.c',
    'classify.c',
    'commits.c',
    'layer.c',
    'main.c',
    'patch.c',
  ),
}
