support_library = static_library(
  'support',
  files(
    'support/channel.c',
    'support/event.c',
    'support/kernel-file.c',
    'support/privilege.c',
    'support/sandbox.c',
    'support/shield.c',
    'support/tree.c',
  ),
  dependencies: [common, libcap],
)

support = declare_dependency(link_with: support_library, dependencies: [common, libcap])

record_source = files('record.c')

programs = {
  'cordond': files(
    'admission.c',
    'bouncer.c',
    'call.c',
    'capture.c',
    'commands-bus.c',
    'health.c',
    'helper.c',
    'job-bus.c',
    'job.c',
    'lifecycle.c',
    'main.c',
    'manager-bus.c',
    'manager.c',
    'operation.c',
    'owner-slice.c',
    'polkit.c',
    'provision.c',
    'record.c',
    'recovery.c',
    'systemd.c',
    'turnstile.c',
    'units.c',
    'workspace-bus.c',
    'workspace-properties.c',
    'workspace.c',
  ),
  'cordon-keeper': files(
    'keeper/cgroups.c',
    'keeper/command.c',
    'keeper/filter.c',
    'keeper/main.c',
    'keeper/memory.c',
    'keeper/namespaces.c',
    'keeper/peers.c',
    'keeper/service.c',
    'keeper/view-check.c',
    'keeper/view-etc.c',
    'keeper/view-system.c',
    'keeper/view.c',
  ),
  'cordon-launcher': files('launcher/main.c'),
  'cordon-account': files('account/main.c'),
  'cordon-log': files('log/main.c'),
}

# The linker drops the libraries that a program does not use.
foreach name, sources : programs
  executable(
    name,
    sources,
    dependencies: [support, libmount, libseccomp],
    install: true,
    install_dir: libexec_dir,
  )
endforeach
