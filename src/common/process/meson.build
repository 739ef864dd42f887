common_sources += files(
  'address_locks.c',
  'await_stack.c',
  'claims.c',
  'context.c',
  'generation.c',
  'trace_buffer.c',
)
