system_sources += files(
  'accept.c',
  'address.c',
  'connect.c',
  'interfaces.c',
  'option.c',
  'readiness.c',
  'socket.c',
  'udp.c',
  'udp_recv.c',
  'udp_send.c',
)
