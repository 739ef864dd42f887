system_sources += files(
  'child.c',
  'copies.c',
  'environment.c',
  'launch.c',
  'start.c',
  'user.c',
)
