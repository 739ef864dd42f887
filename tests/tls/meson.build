if not berth_tls_dep.found()
  subdir_done()
endif

has_cpp = is_variable('coroutine_sources')

# berth-tls's own tests, and the conformance tests of streams again with TLS over each link.
tls_tests = executable('berth-tls-tests',
  'certificates.c', 'cover.c', 'features.c', 'scene.c', 'trust.c', 'wire.c',
  '../conformance/io/buffer_pool.c', '../conformance/io/links.c', '../conformance/io/scratch.c',
  '../conformance/io/copies.c', '../conformance/io/same_ending.c',
  '../conformance/io/send_file.c', '../conformance/io/stream.c',
  '../conformance/files/sandbox.c', '../conformance/tasks/locals.c', '../conformance/tasks/tasks.c',
  windows ? ['win32.c', '../conformance/win32/substitute.c'] : [],
  has_cpp ? ['coroutines.cpp', 'coroutines_test.c'] : [],
  c_args: '-DLINKS_HAVE_TLS=1',
  override_options: has_cpp ? ['cpp_std=c++20'] : [],
  include_directories: '../conformance/io',
  dependencies: [berth_tls_dep, fixtures_dep],
)
test('tls', tls_tests, args: ['--jobs', '2'], env: openssl_env, suite: 'tls', timeout: 900)
if not windows
  test('tls-epoll', tls_tests,
    args: ['--jobs', '2'],
    env: {'BERTH_BACKEND': 'epoll'},
    suite: 'tls',
    timeout: 900,
  )
endif

# Against other programs, which the scripts start.
if not is_variable('example_peer') or get_option('examples').disabled()
  subdir_done()
endif
tls_programs = {
  'https': example_programs['httpd'],
  'servers': executable('tls-cat', 'cat.c', dependencies: [berth_tls_dep, example_dep]),
  'exit': executable('tls-leaver', 'leaver.c', dependencies: [berth_tls_dep, example_dep]),
}
foreach name, program : tls_programs
  foreach backend : backends
    test('tls-' + name + '-' + backend, python,
      args: [files(name + '.py'), program, example_peer],
      env: python_env + openssl_env + {'BERTH_BACKEND': backend},
      protocol: 'tap',
      suite: 'tls',
      timeout: 900,
    )
  endforeach
endforeach
