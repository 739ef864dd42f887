system_sources += files(
  'console.c',
  'service.c',
  'session.c',
)
