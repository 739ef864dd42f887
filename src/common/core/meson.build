common_sources += files(
  'cancel.c',
  'close.c',
  'held.c',
  'queue.c',
  'serial.c',
  'start.c',
  'step.c',
  'timers.c',
)
