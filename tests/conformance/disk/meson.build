conformance_sources += files(
  'blocks.c',
  'flush.c',
  'storage.c',
  'transfers.c',
  'hook_' + system + '.c',
)
conformance_sources += files(windows ? 'win32.c' : 'linux.c')
if not windows
  conformance_sources += files('file_systems_linux.c')
endif
