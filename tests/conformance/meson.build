# One program, through the public API alone, for every backend.
conformance_sources = []
foreach part : ['core', 'io', 'files', 'disk', 'process', 'streams', 'tasks', 'sync', system]
  subdir(part)
endforeach

conformance = executable('berth-conformance',
  conformance_sources,
  link_depends: [other_process, puppet],
  c_args: '-DTEST_ASSERTIONS=@0@'.format(asserts.to_int()),
  dependencies: [berth_dep, fixtures_dep, windows ? cc.find_library('ws2_32') : []],
)
conformance_program = conformance
conformance_args = ['--jobs', '2']
if windows and build_machine.system() == 'linux'
  # Under Wine, the console host of a child that is killed as it starts may never exit. It inherits
  # the standard error, so that goes through a file: meson would wait for the end of a pipe.
  conformance_program = find_program('sh', native: true)
  conformance_args = ['-c',
    'errors=$(mktemp); wine "$@" 2>"$errors"; code=$?; cat "$errors" >&2; rm "$errors"; exit $code',
    'sh', conformance, conformance_args,
  ]
endif
test('conformance', conformance_program, args: conformance_args, suite: 'conformance', timeout: 1800)

executable('berth-backend', 'backend_main.c', dependencies: berth_dep)
