system_sources += files(
  'backend.c',
  'fetch.c',
  'handle.c',
  'lookout.c',
  'watch.c',
)
