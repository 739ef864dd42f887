common_sources += files('relay.c')
