system_sources += files(
  'enqueue.c',
  'lanes.c',
  'pollable.c',
)
