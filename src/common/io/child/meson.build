common_sources += files(
  'child.c',
  'command.c',
  'passed.c',
  'spawn.c',
)
