common_sources += files(
  'open.c',
  'wire.c',
)
