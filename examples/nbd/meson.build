example_sources += {'nbd': files('client.c', 'disk.c', 'main.c', 'protocol.c')}
