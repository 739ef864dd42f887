system_sources += files('handlers.c', 'service.c')
