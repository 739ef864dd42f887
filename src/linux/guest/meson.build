system_sources += files(
  'exit.c',
  'fork.c',
  'sigpipe.c',
)
