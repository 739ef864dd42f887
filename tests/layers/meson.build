# The rules of the library's structure: see rules.py. A sanitizer adds nothing to them.
if not is_variable('python')
  subdir_done()
endif

test('layers', python,
  args: [files('check.py'), meson.project_source_root() / 'src', system, berth_static, cc.cmd_array()],
  env: python_env,
  protocol: 'tap',
  suite: ['layers', 'unsanitized'],
)
test('awaited calls are covered', python,
  args: [
    files('../conformance/tasks/programs/covered.py', '../conformance/tasks/locals.c'),
    meson.project_source_root() / 'include',
    meson.project_source_root() / 'src/tls/include',
  ],
  env: python_env,
  suite: ['layers', 'unsanitized'],
)
test('layer rules', python,
  args: files('fixtures.py'),
  env: python_env + {'LAYERS_CC': ' '.join(cc.cmd_array())},
  protocol: 'tap',
  suite: ['layers', 'unsanitized'],
  timeout: 120,
)
