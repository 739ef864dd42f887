# A port inside other libraries' loops. One whose library is missing is left out.
hosts = windows ? {'win32': cc.find_library('user32')} : {
  'glib': dependency('glib-2.0', required: false, include_type: 'system'),
  'libuv': dependency('libuv', required: false),
}
foreach name, host : hosts
  if not host.found()
    continue
  endif
  program = executable('loop-' + name, 'guest.c', name + '.c',
    dependencies: [berth_dep, fixtures_dep, host],
  )
  foreach backend : backends
    test('loop-' + name + '-' + backend, program,
      env: {'BERTH_BACKEND': backend},
      suite: 'loops',
      timeout: 300,
    )
  endforeach
endforeach
