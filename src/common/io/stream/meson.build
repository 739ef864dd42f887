common_sources += files(
  'blocks.c',
  'buffer_pool.c',
  'copy.c',
  'recv.c',
  'send.c',
  'send_file.c',
  'stream.c',
)
