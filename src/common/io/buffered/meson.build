common_sources += files(
  'bytes.c',
  'file_source.c',
  'reader.c',
  'writer.c',
)
