common_sources += files(
  'blocking_pool.c',
  'hints.c',
  'hooks.c',
  'loop.c',
  'pool.c',
  'thread_set.c',
  'watcher.c',
  'workers.c',
)
