# The programs behind tools/bench. They share the examples' command line and messages.
#   load/        berth-load, which drives every server and verifies its replies
#   programs/    berth's side of the workloads that no example covers
#   peers/       the same workloads on libuv, Asio, a bare ring and nginx
#   interleave/  berth-interleave, which runs contenders in turns and reads what each used
if not is_variable('example_dep')
  assert(not get_option('bench').enabled(), 'the benchmarks need -Dexamples=enabled')
  subdir_done()
endif

if windows
  liburing_dep = []
elif not liburing_dep.found()
  assert(not get_option('bench').enabled(), 'the benchmarks need the io_uring backend')
  subdir_done()
endif

bench_settings = declare_dependency(
  include_directories: include_directories('support'),
  compile_args: windows ? [] : ['-D_GNU_SOURCE'],
  dependencies: example_dep,
)
bench_dep = declare_dependency(
  link_with: static_library('bench-support',
    'support/datagrams.c', 'support/disk.c', 'support/failure.c', 'support/turns.c',
    dependencies: bench_settings,
  ),
  dependencies: bench_settings,
)

load_sources = files('load/exchange.c', 'load/fan_out.c', 'load/latencies.c', 'load/main.c', 'load/payload.c',
  'load/redis.c', 'load/stall.c', 'load/wire.c', 'load/wire_berth.c',
)
if not windows
  load_sources += files('load/connect.c', 'load/nbd.c', 'load/socket.c', 'load/udp.c',
    'load/wire_ring.c',
  )
endif
load_sources += files('load/handshake.c',
  berth_tls_dep.found() ? 'load/secure.c' : 'load/secure_absent.c',
)
berth_load = executable('berth-load', load_sources,
  dependencies: [bench_dep, liburing_dep, berth_tls_dep],
)

bench_sources = {
  'channels': files('programs/channels.c'),
  'compute': files('programs/compute.c', 'programs/server.c'),
  'connections': files('programs/connections.c', 'programs/driver.c'),
  'datagrams': files('programs/datagrams.c', 'programs/driver.c'),
  'disk': files('programs/disk.c', 'programs/driver.c'),
  'pipe': files('programs/pipe.c', 'programs/driver.c'),
  'posts': files('programs/posts.c', 'programs/driver.c'),
  'replies': files('programs/replies.c'),
  'tasks': files('programs/tasks.c', 'programs/driver.c'),
  'timers': files('programs/timers.c', 'programs/driver.c'),
  'udp': files('programs/udp.c'),
}
if not windows
  bench_sources += {
    'appends': files('programs/appends.c', 'programs/driver.c', 'support/appends.c'),
    'fsync': files('programs/fsync.c', 'programs/server.c'),
    'listing': files('programs/listing.c', 'programs/driver.c', 'support/listing.c'),
    'spawn': files('programs/spawn.c', 'programs/driver.c', 'support/children.c'),
    'interleave': files('interleave/child.c', 'interleave/main.c', 'interleave/usage.c'),
  }
endif

bench_programs = [berth_load]
foreach name, sources : bench_sources
  bench_programs += executable('berth-' + name, sources, dependencies: bench_dep)
endforeach
if have_coroutines
  bench_programs += executable('berth-replies-cpp', 'programs/replies.cpp',
    dependencies: bench_dep,
    override_options: cpp20,
    link_args: cpp_link_args,
  )
endif
if not windows
  bench_programs += executable('berth-calls', 'programs/calls.c', 'programs/driver.c',
    'support/calls.c', have_coroutines ? 'programs/calls.cpp' : [],
    c_args: '-DCALLS_HAVE_COROUTINES=@0@'.format(have_coroutines.to_int()),
    dependencies: bench_dep,
    override_options: have_coroutines ? cpp20 : [],
  )
endif
if berth_tls_dep.found()
  bench_programs += executable('berth-tls-echo', 'programs/tls_echo.c', 'programs/server.c',
    dependencies: [bench_dep, berth_tls_dep],
  )
endif
foreach name, program : example_programs
  bench_programs += program
endforeach

if not windows
  subdir('peers')
endif
alias_target('bench-programs', bench_programs)
