# Criterion has no build for these, so they get the stand-in of support/runner.
own_runner = windows or meson.is_cross_build() or get_option('b_sanitize') == 'thread'
if not own_runner
  criterion = dependency('criterion', required: get_option('tests'))
  if not criterion.found()
    subdir_done()
  endif
endif

# Under Wine, a program that uses berth-tls has to find OpenSSL's DLLs.
openssl_dlls = windows and openssl.found() ? openssl.get_variable('bindir', default_value: '') : ''
openssl_env = openssl_dlls == '' ? {} : {'WINEPATH': meson.project_build_root() / openssl_dlls}

backends = windows ? ['iocp'] : ['io_uring', 'epoll']

subdir('support')
# The other suites run on every backend of the machine that builds them, and need GNU's linker
# options.
if msvc or (not windows and (meson.is_cross_build() or not liburing_dep.found()))
  subdir('conformance')
  subdir_done()
endif
foreach part : [
  'conformance',
  'coroutine',
  'examples',
  'httpd',
  'loops',
  'soak',
  'sim',
  'faults',
  'model',
  'layers',
  'tools',
]
  subdir(part)
endforeach
subdir('clients')
subdir('tls')
