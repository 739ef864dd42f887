system_sources += files(
  'attributes.c',
  'beneath.c',
  'flush.c',
  'lock.c',
  'open.c',
  'path.c',
  'storage.c',
  'store.c',
  'transfer.c',
)
