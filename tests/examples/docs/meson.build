# The whole programs in the manual, built from their pages with warnings as errors. programs.py says
# how they are named. checks.py runs them, and fails if one has no test there.
manual_programs = {
  'readme': ['c'],
  'coroutines': ['cpp'],
  'diagnosis': ['c'],
  'files': ['c'],
  'layers': ['c'],
  'processes': ['c'],
  'recipes': ['c', 'c', 'c', 'c', 'c', 'c'],
  'streams': ['c'],
  'tasks': ['c', 'c', 'c'],
  'tls': ['cpp tls'],
  'tutorial': ['c', 'c', 'c', 'tls'],
}

manual_listen = static_library('manual-listen', 'listen.c',
  include_directories: public_include,
  build_by_default: false,
)

manual_built = []
manual_left_out = []
foreach page, kinds : manual_programs
  number = 0
  foreach kind : kinds
    number += 1
    name = '@0@-@1@'.format(page, number)
    is_cpp = kind.contains('cpp')
    has_tls = kind.contains('tls')
    if (is_cpp and not have_coroutines) or (has_tls and not berth_tls_dep.found())
      manual_left_out += name
      continue
    endif
    source = custom_target(
      input: meson.project_source_root() / (page == 'readme' ? 'README.md' : 'docs' / page + '.md'),
      output: name + (is_cpp ? '.cpp' : '.c'),
      command: [python, files('programs.py'), name],
      capture: true,
    )
    manual_built += executable(name, source,
      c_args: '-Dberth_tcp_listen=listen_for_test',
      link_with: manual_listen,
      link_args: is_cpp ? cpp_link_args : [],
      dependencies: has_tls ? berth_tls_dep : berth_dep,
      override_options: ['werror=true'] + (is_cpp ? cpp20 : []),
      build_by_default: false,
    )
  endforeach
endforeach

foreach backend : backends
  test('manual-' + backend, python,
    args: [files('checks.py'), manual_built[0], example_peer],
    env: python_env + openssl_env + {'BERTH_BACKEND': backend, 'LEFT_OUT': ' '.join(manual_left_out)},
    depends: manual_built,
    protocol: 'tap',
    suite: 'examples',
    timeout: 900,
  )
endforeach
