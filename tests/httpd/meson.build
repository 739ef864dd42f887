if not is_variable('httpd_include')
  subdir_done()
endif

httpd_promises = declare_dependency(
  sources: ['promises.c', httpd_protocol_sources],
  include_directories: httpd_include,
)
test('httpd-protocol',
  executable('httpd-protocol', 'protocol.c', dependencies: [httpd_promises, harness_dep]),
  suite: 'httpd',
  timeout: 600,
)

if is_variable('example_peer')
  foreach backend : backends
    foreach name : ['httpd', 'service']
      test(name + '-' + backend, python,
        args: [files(name + '.py'), example_programs['httpd'], example_peer],
        env: python_env + openssl_env + {'BERTH_BACKEND': backend},
        protocol: 'tap',
        suite: 'httpd',
        timeout: 900,
      )
    endforeach
  endforeach
endif
