# The simulation brings its own instrumentation, which cannot be combined with a sanitizer's.
if windows or get_option('b_sanitize') != 'none'
  subdir_done()
endif

sim_include = [include_directories('.'), public_include, common_include]

machine = static_library('simulated-machine',
  'actions.c',
  'backend.c',
  'contexts.c',
  'effects.c',
  'handlers.c',
  'hooks.c',
  'kernel.c',
  'kinds.c',
  'ledger.c',
  'lines.c',
  'main.c',
  'memory.c',
  'natives.c',
  'outcome.c',
  'program.c',
  'starts.c',
  'subjects.c',
  'sys.c',
  'tasks.c',
  'threads.c',
  'traders.c',
  'world.c',
  include_directories: sim_include,
  # A fortified _longjmp refuses to change stacks.
  c_args: ['-D_GNU_SOURCE', '-U_FORTIFY_SOURCE'],
  override_options: ['b_lto=false'],
  pic: false,
)

sim_link_args = [
  # The library hashes addresses, so a replay needs the heap to stay in one place.
  '-no-pie',
  # See kinds.h.
  '-Wl,--unresolved-symbols=ignore-in-object-files',
]

# With assertions a freed handle's slot rests, which hides the faults of its reuse. So the seeds are
# shared between a build with them and one without.
sims = {}
commons = {}
foreach name, defines : {'berth-sim': [], 'berth-sim-asserting': ['-DBRT_ASSERTIONS']}
  # See hooks.c and memory.c.
  simulated_common = static_library(name + '-common', common_sources,
    include_directories: sim_include,
    c_args: [
      defines,
      '-fsanitize=thread',
      cc.get_supported_arguments('--param=tsan-instrument-func-entry-exit=0', '-Wno-tsan'),
      '-Dmalloc=sim_malloc',
      '-Dcalloc=sim_calloc',
      '-Dfree=sim_free',
    ],
    override_options: ['b_lto=false'],
    pic: false,
  )
  commons += {name: simulated_common}
  sims += {name: executable(name,
    objects: machine.extract_all_objects(recursive: false),
    link_with: simulated_common,
    link_args: sim_link_args,
    override_options: ['b_pie=false', 'b_lundef=false'],
  )}
endforeach

sharing = executable('berth-sharing', 'sharing.c',
  objects: machine.extract_objects('hooks.c', 'kinds.c', 'memory.c', 'sys.c', 'threads.c', 'world.c'),
  include_directories: sim_include,
  c_args: '-D_GNU_SOURCE',
  link_with: commons['berth-sim'],
  link_args: sim_link_args,
  override_options: ['b_pie=false', 'b_lundef=false', 'b_lto=false'],
)

test('sharing', sharing, suite: 'sim', timeout: 300)
test('seeds', sims['berth-sim'], args: ['0', '14000'], suite: 'sim', timeout: 300)
test('asserting', sims['berth-sim-asserting'], args: ['14000', '6000'], suite: 'sim', timeout: 300)
test('replay', sims['berth-sim'], args: ['--replay', '0', '1000'], suite: 'sim', timeout: 300)
