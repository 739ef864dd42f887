system_sources += files(
  'accept.c',
  'address.c',
  'connect.c',
  'interfaces.c',
  'options.c',
  'socket.c',
  'udp.c',
  'udp_recv.c',
  'udp_send.c',
)
