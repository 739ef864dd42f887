# The peers whose libraries are installed. Only the bench-programs target builds them.
peer_dep = declare_dependency(
  link_with: static_library('peer-support', 'peer.c',
    dependencies: bench_dep,
    build_by_default: false,
  ),
  dependencies: bench_dep,
)

# name: [sources, dependencies]
peers = {
  'fio-disk': [['fio_disk.c'], []],
  'mmsg-datagrams': [['mmsg_datagrams.c'], []],
  'nbd-peer': [['nbd_peer.c', 'reserved_port.c'], []],
  'nginx-httpd': [['nginx_httpd.c', 'reserved_port.c'], []],
  'proxied-echo': [['proxied_echo.c', 'reserved_port.c'], dependency('threads')],
  'redis-kv': [['redis_kv.c', 'reserved_port.c'], []],
  'ring-disk': [['ring_disk.c', 'ring.c'], liburing_dep],
  'ring-echo': [['ring_echo.c', 'ring.c'], liburing_dep],
}

libuv_dep = dependency('libuv', version: '>=1.41', method: 'pkg-config', required: false)
if libuv_dep.found()
  peers += {
    'uv-appends': [['uv_appends.c', '../support/appends.c'], libuv_dep],
    'uv-calls': [['uv_calls.c', '../support/calls.c'], libuv_dep],
    'uv-disk': [['uv_disk.c'], libuv_dep],
    'uv-echo': [['uv_echo.c', 'uv_server.c'], libuv_dep],
    'uv-listing': [['uv_listing.c', '../support/listing.c'], libuv_dep],
    'uv-pipe': [['uv_pipe.c'], libuv_dep],
    'uv-replies': [['uv_replies.c'], libuv_dep],
    'uv-spawn': [['uv_spawn.c', '../support/children.c'], libuv_dep],
    'uv-stall': [['uv_stall.c', 'uv_server.c'], libuv_dep],
    'uv-timers': [['uv_timers.c'], libuv_dep],
    'uv-udp': [['uv_udp.c'], libuv_dep],
  }
endif

if cc.has_header('asio/version.hpp') and add_languages('cpp', native: false, required: false)
  asio_dep = declare_dependency(compile_args: '-DNDEBUG', dependencies: dependency('threads'))
  asio_uring_dep = declare_dependency(
    compile_args: ['-DASIO_HAS_IO_URING', '-DASIO_DISABLE_EPOLL'],
    dependencies: [asio_dep, liburing_dep],
  )
  # tools/bench installs conda-forge's Asio there. Without it, the system's is found.
  newest_asio_dep = declare_dependency(
    compile_args: '-isystem' + meson.project_build_root() / 'conda/asio/include',
  )
  peers += {
    'asio-channels': [['asio_channels.cpp'], asio_dep],
    'asio-disk': [['asio_disk.cpp'], [asio_uring_dep, newest_asio_dep]],
    'asio-echo': [['asio_echo.cpp'], asio_dep],
    'asio-posts': [['asio_posts.cpp'], asio_dep],
    'asio-replies': [['asio_replies.cpp'], asio_dep],
    'asio-uring-echo': [['asio_echo.cpp'], [asio_uring_dep, newest_asio_dep]],
  }
  if openssl.found()
    peers += {'asio-tls-echo': [['asio_tls_echo.cpp'], [asio_dep, openssl]]}
  endif
  if have_coroutines
    bench_programs += executable('asio-coroutine-echo', 'asio_coroutine_echo.cpp',
      dependencies: [peer_dep, asio_dep],
      override_options: cpp20,
      build_by_default: false,
    )
  endif
endif

foreach name, peer : peers
  bench_programs += executable(name, peer[0],
    dependencies: [peer_dep, peer[1]],
    override_options: name.startswith('asio') ? ['cpp_std=c++17'] : [],
    build_by_default: false,
  )
endforeach
