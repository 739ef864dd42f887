# The layers, lowest first: see docs/architecture.md.
system_sources = files(
  'sys/errors.c',
  'sys/features.c',
  'sys/process.c',
  'sys/thread_exit.c',
  'sys/threads.c',
  'scheduler/lanes.c',
  'scheduler/pollable.c',
  'scheduler/scheduler.c',
  'step/batch.c',
  'step/epoll.c',
  'step/step.c',
  'disk/aio.c',
  'disk/disk.c',
  'guest/exit_and_fork.c',
  'guest/service.c',
  'guest/signals.c',
  'stream/device.c',
  'stream/splice.c',
  'stream/stream.c',
  'net/handover.c',
  'net/local.c',
  'net/options.c',
  'net/socket.c',
  'net/udp.c',
  'fs/attributes.c',
  'fs/directory.c',
  'fs/open.c',
  'fs/storage.c',
  'fs/transfer.c',
  'fs/watch.c',
  'child/child.c',
  'child/launch.c',
  'child/start.c',
  'backend/backends.c',
  'backend/handle.c',
)

liburing_dep = dependency('liburing', version: '>=2.3', required: get_option('io_uring'))
ring = liburing_dep.found() ? 'ring.c' : 'no_ring.c'
system_sources += files('step' / ring, 'disk' / ring)
summary('backends', liburing_dep.found() ? 'io_uring and epoll'
  : 'epoll alone; io_uring needs liburing 2.3 or later, and -Dio_uring=auto or enabled')

# Indirect jumps are slow where the processor guards against Spectre.
system_args = ['-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64', '-D_TIME_BITS=64', '-fno-jump-tables']
foreach name, header : {'statx': 'sys/stat.h', 'preadv2': 'sys/uio.h'}
  if not cc.has_header_symbol(header, name, args: '-D_GNU_SOURCE')
    system_args += '-DBRT_LACKS_' + name.to_upper()
  endif
endforeach
system_deps = [liburing_dep, dependency('threads'), dependency('dl')]
