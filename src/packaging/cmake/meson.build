# The package for find_package(berth CONFIG). Its paths start from its own place, so that a prefix
# can be moved; meson gives a folder as absolute only if it is outside the prefix.
fs = import('fs')
package_dir = get_option('libdir') / 'cmake/berth'
prefix_from_package = get_option('prefix')
if not fs.is_absolute(package_dir)
  prefix_from_package = '${CMAKE_CURRENT_LIST_DIR}'
  foreach folder : package_dir.split('/')
    prefix_from_package += '/..'
  endforeach
endif

from_prefix = '${_berth_prefix}'
library_dir = from_prefix / get_option(windows ? 'bindir' : 'libdir')
import_library = cc.get_argument_syntax() == 'msvc' ? '${name}.lib' : 'lib${name}.dll.a'
archive_dir = from_prefix / get_option('libdir')
if not windows
  system_libraries = ['pthread', 'dl'] + (liburing_dep.found() ? ['uring'] : [])
endif
package_values = {
  'PREFIX': prefix_from_package,
  'INCLUDE_DIR': from_prefix / get_option('includedir'),
  'IMPORT_LIBRARY': windows ? archive_dir / import_library : '',
  'BERTH': library_dir / fs.name(berth_shared.full_path()),
  'TLS': berth_tls_dep.found() ? library_dir / fs.name(berth_tls_shared.full_path()) : '',
  'BERTH_STATIC': archive_dir / fs.name(berth_static.full_path()),
  'TLS_STATIC': berth_tls_dep.found() ? archive_dir / fs.name(berth_tls_static.full_path()) : '',
  'SYSTEM_LIBRARIES': ' '.join(system_libraries),
  'TLS_SYSTEM_LIBRARIES': windows ? 'crypt32' : '',
  'VERSION': meson.project_version(),
  'MAJOR': meson.project_version().split('.')[0],
  'POINTER_SIZE': cc.sizeof('void *'),
}
foreach file : ['berth-config.cmake', 'berth-config-version.cmake']
  configure_file(input: file + '.in', output: file, configuration: package_values,
    install_dir: package_dir,
  )
endforeach
