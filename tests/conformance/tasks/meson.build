conformance_sources += files(
  'await.c',
  'cancel.c',
  'children.c',
  'context.c',
  'failure.c',
  'first.c',
  'hop.c',
  'locals.c',
  'promise.c',
  'rooms.c',
  'tasks.c',
  'trace.c',
  'wait.c',
)

# For tests/examples, which has what these scripts need.
task_example_scripts = {
  'account': files('programs/account.sh'),
  'ui': files('programs/ui.sh'),
}

if build_machine.system() == 'linux' and not msvc
  trap_compilers = {'cc': ['c', cc.cmd_array()]}
  foreach name, language : windows ? {} : {'clang': 'c', 'g++': 'c++', 'clang++': 'c++'}
    compiler = find_program(name, required: false)
    if compiler.found()
      trap_compilers += {name: [language, compiler.full_path()]}
    endif
  endforeach
  foreach name, arguments : trap_compilers
    test('task-traps-' + name, find_program('programs/traps.sh'),
      args: arguments,
      protocol: 'tap',
      suite: 'examples',
      timeout: 300,
    )
  endforeach
endif
