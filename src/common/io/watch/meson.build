common_sources += files(
  'changes.c',
  'marks.c',
  'poll.c',
  'route.c',
  'table.c',
  'watch.c',
)
