system_sources += files(
  'directory_changes.c',
  'paths.c',
  'poll.c',
  'tree.c',
)
