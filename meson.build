project('berth', 'c',
  version: '0.3.0',
  license: 'MIT',
  meson_version: '>=1.0.0',
  default_options: ['c_std=c11', 'warning_level=3', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
windows = host_machine.system() == 'windows'
# cl and clang-cl, which use Microsoft's headers and linker options.
msvc = cc.get_argument_syntax() == 'msvc'
if cc.get_id() == 'msvc'
  # The public headers have no atomics, so a program that uses berth does not need this.
  compiler_args = ['/experimental:c11atomics']
  if not cc.has_header_symbol('stdatomic.h', 'atomic_int', args: ['/std:c11', compiler_args])
    error('berth needs C11 atomics, which MSVC has from Visual Studio 2022 17.5 on')
  endif
else
  compiler_args = cc.get_supported_arguments(
    '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla',
  )
endif
if msvc
  # Microsoft's C library marks standard functions such as fopen and getenv as deprecated.
  compiler_args += '-D_CRT_SECURE_NO_WARNINGS'
endif
add_project_arguments(compiler_args, language: 'c')

public_include = include_directories('include')
subdir('src')

# As a subproject, berth is the library alone.
if not meson.is_subproject()
  foreach part : ['examples', 'tests', 'bench']
    wanted = get_option(part).require(not (msvc and part == 'bench'),
      error_message: 'on Windows the benchmarks need MinGW-w64',
    )
    if not wanted.disabled()
      subdir(part)
    endif
  endforeach
endif
