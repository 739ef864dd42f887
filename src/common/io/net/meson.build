common_sources += files(
  'accept.c',
  'connect.c',
  'datagram.c',
  'interfaces.c',
  'local.c',
  'offload.c',
  'readiness.c',
  'socket.c',
)
