# The layers, lowest first: see docs/architecture.md.
system_sources = files(
  'sys/errors.c',
  'sys/path.c',
  'sys/process.c',
  'sys/thread_exit.c',
  'sys/threads.c',
  'guest/exit.c',
  'guest/service.c',
  'guest/signals.c',
  'iocp/queue.c',
  'iocp/step.c',
  'fs/attributes.c',
  'fs/directory.c',
  'fs/file.c',
  'fs/open.c',
  'fs/storage.c',
  'fs/watch.c',
  'fs/watch_paths.c',
  'net/connect.c',
  'net/handover.c',
  'net/options.c',
  'net/pipe.c',
  'net/readiness.c',
  'net/socket.c',
  'net/udp.c',
  'net/waitable.c',
  'stream/console.c',
  'stream/helper_thread.c',
  'stream/transfer.c',
  'child/child.c',
  'child/command.c',
  'child/start.c',
  'child/streams.c',
  'backend/backend.c',
  'backend/fetch.c',
  'backend/handle.c',
  'backend/watch.c',
)

system_args = ['-D_WIN32_WINNT=0x0A00', '-DWIN32_LEAN_AND_MEAN']
system_deps = []
system_libraries = ['ws2_32', 'ntdll', 'advapi32', 'iphlpapi', 'synchronization']
foreach name : system_libraries
  system_deps += cc.find_library(name)
endforeach
