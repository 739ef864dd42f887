conformance_sources += files(
  'attributes.c',
  'directory.c',
  'lock.c',
  'sandbox.c',
  'watch.c',
  'watch_model.c',
  'watch_polling.c',
)
conformance_sources += files(system + '.c')
if not windows
  conformance_sources += files('beneath_linux.c')
endif
