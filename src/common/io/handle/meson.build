common_sources += files(
  'adopt.c',
  'close.c',
  'linger.c',
  'readiness.c',
  'serial.c',
  'standard.c',
)
