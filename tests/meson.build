subdir('fuzz')
subdir('unit')

python = find_program('/usr/bin/python3')
test('layer-rules', python, args: ['-B', files('layers/test_check.py')], suite: 'layers')
test(
  'layers',
  python,
  args: [files('layers/check.py'), meson.project_build_root()],
  depends: programs,
  suite: 'layers',
  timeout: 300,
)
