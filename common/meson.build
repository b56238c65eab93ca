common_dependencies = [glib, libsystemd, libyaml]

common_library = static_library(
  'common',
  files(
    'account.c',
    'address.c',
    'credential.c',
    'error.c',
    'exec.c',
    'forbidden.c',
    'names.c',
    'net-lists.c',
    'net-policy.c',
    'net-rule.c',
    'path.c',
    'plan-file.c',
    'plan-mounts.c',
    'plan-network.c',
    'plan.c',
    'policy-network.c',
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
