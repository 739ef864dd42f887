system_sources += files(
  'arrivals.c',
  'peer.c',
  'socket.c',
)
