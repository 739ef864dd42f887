conformance_sources += files(
  'flush.c',
  'storage.c',
  'hook_' + system + '.c',
)
