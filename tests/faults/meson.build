subdir(system)
wrap_args = []
foreach name : wrapped
  wrap_args += '-Wl,--wrap=' + name
endforeach

faults = executable('berth-faults',
  'children.c',
  'count.c', 'files.c', 'main.c', 'run.c', 'scenarios.c', system / 'process.c', system / 'wrap.c',
  system / 'foreign.c',
  link_args: wrap_args,
  dependencies: [berth_dep, system_deps, harness_system],
)

foreach backend : backends
  test('faults on ' + backend, faults, args: backend, suite: 'faults', timeout: 1200)
endforeach
