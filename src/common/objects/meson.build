common_sources += files(
  'handle.c',
  'op.c',
  'outstanding.c',
  'port.c',
  'pulse.c',
  'worker.c',
)
