if not is_variable('example_peer') or not is_variable('example_programs')
  subdir_done()
endif

foreach backend : windows ? ['iocp'] : ['io_uring', 'epoll']
  test('nbd-' + backend, python,
    args: [files('nbd.py'), example_programs['nbd'], example_peer],
    env: python_env + {'BERTH_BACKEND': backend},
    protocol: 'tap',
    suite: 'examples',
    timeout: 900,
  )
endforeach
