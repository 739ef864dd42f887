# harness_dep is test.h alone, for programs that bring their own build of the library.
# fixtures_dep adds the other headers here, which call berth but do not link it.
if windows
  harness_system = declare_dependency(
    compile_args: ['-D_WIN32_WINNT=0x0A00', '-DWIN32_LEAN_AND_MEAN'],
    dependencies: [cc.find_library('shlwapi'), cc.find_library('ws2_32')],
    # Microsoft's linker gives each thread half the stack that MinGW's does.
    link_args: msvc ? '/STACK:2097152' : '-static',
  )
  harness_sources = files('win32/probes.c', 'win32/system.c')
  probe_sources = [files('check.c'), harness_sources]
else
  harness_system = declare_dependency(
    compile_args: '-D_GNU_SOURCE',
    dependencies: dependency('threads'),
  )
  harness_sources = files('linux/sanitizers.c', 'linux/system.c')
endif

if own_runner
  runner = declare_dependency(include_directories: include_directories('runner'))
  harness_sources += files('runner/runner.c', windows ? 'win32/child.c' : 'linux/child.c')
else
  runner = criterion
  harness_sources += files('linux/report.c')
endif

harness = declare_dependency(
  include_directories: include_directories('.'),
  dependencies: [harness_system, runner],
)

# Linked whole, since nothing refers to Criterion's report hooks.
harness_dep = declare_dependency(
  link_whole: static_library('harness', 'check.c', harness_sources, dependencies: harness),
  dependencies: harness,
)
fixtures_dep = declare_dependency(
  link_with: static_library('fixtures', 'fixtures.c', 'holds.c', 'json.c', 'servers.c', 'traffic.c',
    include_directories: public_include,
    dependencies: harness,
  ),
  include_directories: public_include,
  dependencies: harness_dep,
)
