system_sources += files(
  'attributes.c',
  'beneath.c',
  'file.c',
  'lock.c',
  'object.c',
  'open.c',
  'private.c',
  'storage.c',
)
