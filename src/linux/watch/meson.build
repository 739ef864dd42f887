system_sources += files(
  'inotify.c',
  'poll.c',
  'tree.c',
)
