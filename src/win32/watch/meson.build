system_sources += files(
  'directory_changes.c',
  'paths.c',
  'tree.c',
)
