# berth-fetch and berth-query against servers that the scripts start. The suite "clients-slow" has
# the tests that wait for timeouts or make many transfers.
if not is_variable('example_peer') or get_option('examples').disabled()
  subdir_done()
endif

foreach name : ['fetch', 'query']
  if name not in example_programs
    continue
  endif
  dlls = example_libraries[name].get_variable('bindir', default_value: '')
  foreach backend : backends
    foreach pace, suffix : {'Quick': '', 'Slow': '-slow'}
      test(name + suffix + '-' + backend, python,
        args: [files(name + '.py'), example_programs[name], example_peer, pace],
        env: python_env + {'BERTH_BACKEND': backend, 'CLIENT_DLLS': dlls,
          'CLIENT_VERSION': example_libraries[name].version(),
        },
        protocol: 'tap',
        suite: 'clients' + suffix,
        timeout: 900,
      )
    endforeach
  endforeach
endforeach
