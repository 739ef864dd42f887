common_sources += files(
  'changes.c',
  'marks.c',
  'route.c',
  'table.c',
  'watch.c',
)
