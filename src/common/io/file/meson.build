common_sources += files(
  'append.c',
  'attributes.c',
  'flush.c',
  'lock.c',
  'open.c',
  'path.c',
  'storage.c',
  'transfer.c',
)
