conformance_sources += files(
  'children.c',
  'closes.c',
  'passing.c',
  'raise_' + system + '.c',
  'signal.c',
  'spawn.c',
  'spawn_' + system + '.c',
  'stop.c',
  'usage.c',
)
if not windows
  conformance_sources += files('passing_linux.c', 'signal_linux.c')
endif

# Without a sanitizer, which would open descriptors and handle signals in it.
puppet = executable('berth-puppet', 'puppet/main.c', 'puppet' / system + '.c',
  c_args: windows ? [] : ['-D_GNU_SOURCE'],
  override_options: ['b_sanitize=none', 'b_coverage=false'],
)
