# berth-tls, on berth's public interface alone. Where OpenSSL is missing, berth_tls_dep is not found.
openssl = dependency('openssl', version: '>=3.0.0', include_type: 'system',
  required: get_option('tls'),
)
if not openssl.found()
  berth_tls_dep = openssl
  subdir_done()
endif

tls_include = include_directories('include')
tls_system_deps = windows ? [cc.find_library('crypt32'), cc.find_library('ntdll')] : dependency('dl')
tls_args = windows ? [] : ['-D_GNU_SOURCE']
tls_deps = [openssl, tls_system_deps]
tls_settings = {
  'sources': files('context.c', 'exit.c', 'failure.c', 'sessions.c', 'stream.c',
    'system_' + system + '.c',
  ),
  'include_directories': [public_include, tls_include],
  'dependencies': tls_deps,
  'gnu_symbol_visibility': 'hidden',
  'install': not meson.is_subproject(),
  'build_by_default': not meson.is_subproject(),
}
berth_tls_static = static_library('berth-tls', c_args: tls_args, pic: true, kwargs: tls_settings)
berth_tls_shared = shared_library('berth-tls',
  c_args: [tls_args, '-DBERTH_BUILDING_SHARED'],
  link_with: berth_shared,
  version: meson.project_version(),
  soversion: '0',
  kwargs: tls_settings + versioning['berth-tls'],
)

berth_tls_dep = declare_dependency(
  include_directories: tls_include,
  link_with: berth_tls_static,
  dependencies: [berth_dep, tls_deps],
)
meson.override_dependency('berth-tls', berth_tls_dep)

if not meson.is_subproject()
  install_headers('include/berth/tls.h', subdir: 'berth')
  import('pkgconfig').generate(berth_tls_shared,
    description: 'TLS streams for berth, on OpenSSL',
    requires: berth_shared,
    requires_private: 'openssl >= 3.0.0',
    libraries_private: tls_system_deps,
  )
endif
