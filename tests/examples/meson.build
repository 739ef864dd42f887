# The examples as real processes, and the programs in the manual. The scripts and their peer run on
# the build machine, which must be Linux; in a cross build the examples themselves run under Wine.
if build_machine.system() != 'linux'
  subdir_done()
endif

# For tests in Python, which import harness.py and tap_runner.py from here.
python = find_program('python3', native: true)
python_env = {
  'PYTHONPATH': meson.current_source_dir() + ':' + meson.project_source_root() / 'tools/lib',
  'PYTHONUTF8': '1',
  'PYTHONDONTWRITEBYTECODE': '1',
}

add_languages('c', native: true)
example_peer = executable('peer', 'peer.c',
  c_args: '-D_GNU_SOURCE',
  dependencies: dependency('threads', native: true),
  native: true,
)

if windows
  # The harnesses find it beside the peer.
  executable('probe', 'probe.c', probe_sources, dependencies: harness)
endif

if get_option('examples').disabled()
  subdir_done()
endif

example_scripts = {
  'copy': 'copy.sh',
  'echo': 'echo.sh',
  'echo-await': 'echo.sh',
  'proxy': 'proxy.sh',
  'stall': 'stall.sh',
}
example_scripts += task_example_scripts
if have_coroutines
  example_scripts += {'echo-cpp': 'echo.sh'}
endif
foreach name, script : example_scripts
  foreach backend : backends
    test(name + '-' + backend, find_program(script),
      args: [example_programs[name], example_peer],
      env: {'BERTH_BACKEND': backend},
      protocol: 'tap',
      suite: 'examples',
      timeout: 900,
    )
  endforeach
endforeach

foreach name, script : {'rerun': 'rerun.py', 'kv': '../kv/kv.py', 'nbd': '../nbd/nbd.py'}
  foreach backend : backends
    test(name + '-' + backend, python,
      args: [files(script), example_programs[name], example_peer],
      env: python_env + {'BERTH_BACKEND': backend, 'PUPPET': puppet.full_path()},
      depends: puppet,
      protocol: 'tap',
      suite: 'examples',
      timeout: 900,
    )
  endforeach
endforeach

subdir('docs')
