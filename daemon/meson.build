subdir('support')

record_sources = files('folder.c', 'record.c')

programs = {
  'cordond': files(
    'admission.c',
    'approvals.c',
    'audit.c',
    'bouncer.c',
    'broadcast.c',
    'call.c',
    'capture.c',
    'commands-bus.c',
    'folder.c',
    'git-unit.c',
    'health.c',
    'held-bus.c',
    'helper.c',
    'images.c',
    'initializers.c',
    'intake.c',
    'job-bus.c',
    'job.c',
    'lifecycle.c',
    'main.c',
    'manager-bus.c',
    'manager.c',
    'network-change.c',
    'operation.c',
    'options.c',
    'owner-slice.c',
    'polkit.c',
    'provision.c',
    'record.c',
    'recovery.c',
    'reply-size.c',
    'review-bus.c',
    'scratch.c',
    'secrets.c',
    'service-steps.c',
    'snapshots.c',
    'spare.c',
    'systemd.c',
    'task.c',
    'throwaway.c',
    'tool-call.c',
    'turnstile.c',
    'units.c',
    'update.c',
    'volumes.c',
    'worker.c',
    'workspace-bus.c',
    'workspace-properties.c',
    'workspace.c',
  ),
}

subdir('account')
subdir('enter')
subdir('gate')
subdir('git')
subdir('gitshim')
subdir('held')
subdir('init')
subdir('keeper')
subdir('launcher')
subdir('log')
subdir('measure')
subdir('review')
subdir('scanner')
subdir('store')

# The linker drops the libraries that a program does not use.
foreach name, sources : programs
  executable(
    name,
    sources,
    dependencies: [support, libmount, libseccomp, c_ares, ldns, libcurl, microhttpd, libarchive, jansson],
    install: true,
    install_dir: libexec_dir,
  )
endforeach
