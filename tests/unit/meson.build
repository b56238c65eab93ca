unit_tests = {
  'approval': [],
  'carry-formats': [],
  'carry-table': [],
  'convert': [],
  'dict-type': [],
  'file-rules': [],
  'git-secrets': [],
  'guard': [],
  'jail': [],
  'jsonc': [],
  'keeper-input': [],
  'keeper-messages': [],
  'lifecycle': files('fake-host.c'),
  'log-file': [],
  'network': files('../../helpers/gate/grants.c'),
  'plan': [],
  'policy': [],
  'project-file': [],
  'record': [],
  'schema': [],
  'slips': [],
  'sniff': gate_parser_sources,
  'table': [],
  'text': [],
  'toml': [],
}

foreach name, sources : unit_tests
  program = executable(
    'test-' + name,
    'test-@0@.c'.format(name),
    sources,
    dependencies: name == 'keeper-input' ? [keeper] : [client, user_host],
    build_by_default: false,
  )
  test(
    name,
    program,
    protocol: 'tap',
    timeout: 300,
    env: {
      'G_SLICE': 'always-malloc',
      'G_TEST_SRCDIR': meson.current_source_dir(),
      'UBSAN_OPTIONS': 'halt_on_error=1',
    },
  )
endforeach

test('schema-examples', find_program('/usr/bin/python3'), args: files('check_schema.py'))
test('manual-links', find_program('/usr/bin/python3'), args: files('check_links.py'))
