common_sources += files(
  'branch.c',
  'context.c',
  'drive.c',
  'family.c',
  'hop.c',
  'operation.c',
  'promise.c',
  'pumped.c',
  'start.c',
  'tree.c',
  'wait.c',
)
