system_sources += files('aio.c', 'disk.c', liburing_dep.found() ? 'ring.c' : 'no_ring.c')
