common_dependencies = [glib, libsystemd, libyaml]

common_library = static_library(
  'common',
  files(
    'account.c',
    'error.c',
    'exec.c',
    'forbidden.c',
    'names.c',
    'path.c',
    'plan-file.c',
    'plan-mounts.c',
    'plan.c',
    'policy.c',
    'quantity.c',
    'settings.c',
    'spec-keys.c',
    'spec-value.c',
    'spec.c',
    'text.c',
    'variant.c',
    'yaml-tree.c',
  ),
  include_directories: top,
  dependencies: common_dependencies,
)

common = declare_dependency(
  link_with: common_library,
  include_directories: top,
  dependencies: common_dependencies,
)
