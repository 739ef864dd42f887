# Lowest first: see docs/architecture.md.
system_sources = files('backends.c', 'dispatch.c')
foreach folder : ['sys', 'kernel', 'lanes', 'step', 'uring', 'disk', 'epoll', 'scheduler', 'signal',
  'guest', 'stream', 'local', 'net', 'fs', 'directory', 'watch', 'handover', 'child', 'handle']
  subdir(folder)
endforeach

# Indirect jumps are slow where the processor guards against Spectre.
system_args = ['-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64', '-fno-jump-tables']
foreach name, header : {'statx': 'sys/stat.h', 'preadv2': 'sys/uio.h'}
  if not cc.has_header_symbol(header, name, args: '-D_GNU_SOURCE')
    system_args += '-DBRT_LACKS_' + name.to_upper()
  endif
endforeach
system_deps = [liburing_dep, dependency('threads'), dependency('dl')]
