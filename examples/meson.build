subdir('support')

# Name to sources; the subfolders add theirs. Meson builds a program in the folder that declares it,
# so all are declared here, as berth-<name>. Tests find each as example_programs['<name>'].
example_sources = {
  'copy': files('copy.c'),
  'echo': files('echo.c'),
  'proxy': files('proxy.c'),
  'rerun': files('rerun.c'),
  'stall': files('stall.c'),
}
# Name to the library that it needs besides berth.
example_libraries = {}
subdir('tasks')
subdir('httpd')
subdir('clients')
subdir('cpp')
subdir('kv')
subdir('nbd')

example_programs = {}
foreach name, sources : example_sources
  libraries = [example_dep, example_libraries.get(name, [])]
  example_programs += {name: executable('berth-' + name, sources, dependencies: libraries)}
endforeach
foreach name, sources : cpp_example_sources
  example_programs += {name: executable('berth-' + name, sources,
    dependencies: example_dep,
    link_args: cpp_link_args,
    override_options: cpp20,
  )}
endforeach
