support_library = static_library(
  'support',
  files(
    'support/channel.c',
    'support/event.c',
    'support/kernel-file.c',
    'support/netlink.c',
    'support/privilege.c',
    'support/sandbox.c',
    'support/shield.c',
    'support/tree.c',
  ),
  dependencies: [common, libcap],
)

support = declare_dependency(link_with: support_library, dependencies: [common, libcap])

record_source = files('record.c')
gate_parser_sources = files('gate/scrub.c', 'gate/sniff.c')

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
    'network-change.c',
    'operation.c',
    'owner-slice.c',
    'polkit.c',
    'provision.c',
    'record.c',
    'recovery.c',
    'secrets.c',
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
    'keeper/gate.c',
    'keeper/main.c',
    'keeper/memory.c',
    'keeper/namespaces.c',
    'keeper/peers.c',
    'keeper/ports.c',
    'keeper/redirect.c',
    'keeper/service.c',
    'keeper/view-check.c',
    'keeper/view-etc.c',
    'keeper/view-system.c',
    'keeper/view.c',
  ),
  'cordon-gate': files(
    'gate/backlog.c',
    'gate/dial.c',
    'gate/dns.c',
    'gate/exchange.c',
    'gate/grants.c',
    'gate/keys.c',
    'gate/link.c',
    'gate/main.c',
    'gate/outbound.c',
    'gate/ports.c',
    'gate/report.c',
    'gate/resolver.c',
    'gate/scrub.c',
    'gate/sniff.c',
    'gate/upstream.c',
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
    dependencies: [support, libmount, libseccomp, c_ares, ldns, libcurl, microhttpd],
    install: true,
    install_dir: libexec_dir,
  )
endforeach
