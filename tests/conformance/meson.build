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
test('conformance', conformance, args: ['--jobs', '2'], suite: 'conformance', timeout: 1800)

executable('berth-backend', 'backend_main.c', dependencies: berth_dep)
