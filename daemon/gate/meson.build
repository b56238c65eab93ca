gate_parser_sources = files('scrub.c', 'sniff.c')

programs += {
  'cordon-gate': files(
    'backlog.c',
    'dial.c',
    'dns.c',
    'exchange.c',
    'grants.c',
    'keys.c',
    'link.c',
    'main.c',
    'outbound.c',
    'ports.c',
    'report.c',
    'resolver.c',
    'scrub.c',
    'sniff.c',
    'upstream.c',
  ),
}
