# <berth/coroutine.hpp>: one set of tests, with exceptions and without, and under a second compiler.
if not add_languages('cpp', native: false, required: get_option('tests'))
  subdir_done()
endif

# Always the small runner, since Criterion's C++ macros need exceptions.
coroutine_include = [public_include, include_directories('../support', '../support/runner')]
coroutine_harness = static_library('coroutine-harness',
  '../support/check.c', '../support/fixtures.c', '../support/runner/runner.c',
  '../support' / system / 'child.c', '../support' / system / 'system.c',
  windows ? '../support/win32/probes.c' : '../support/linux/sanitizers.c',
  include_directories: coroutine_include,
  dependencies: harness_system,
)

coroutine_sources = files('calls.cpp', 'children.cpp', 'contexts.cpp', 'heap.cpp',
  'operations.cpp', 'races.cpp', 'stopping.cpp', 'support.cpp', 'tasks.cpp',
)

# Without optimisation no call is a tail call, which is the hardest case for the stack.
coroutine_builds = {
  'coroutines': [],
  'coroutines-no-exceptions': ['cpp_eh=none', 'cpp_rtti=false', 'optimization=0'],
}
if get_option('b_sanitize') != 'none'
  # One build, since instrumenting and optimising these templates takes a long time.
  coroutine_builds = {'coroutines': ['optimization=0']}
endif
foreach name, options : coroutine_builds
  program = executable('berth-' + name, coroutine_sources,
    cpp_args: '-Wshadow',
    include_directories: coroutine_include,
    link_whole: coroutine_harness,
    dependencies: [berth_dep, harness_system],
    override_options: ['cpp_std=c++20', 'debug=false'] + options,
  )
  test(name, program,
    args: ['--jobs', '2'],
    env: windows or name == 'coroutines' ? {} : {'BERTH_BACKEND': 'epoll'},
    suite: 'coroutines',
    timeout: 900,
  )
endforeach

if not meson.is_cross_build() and get_option('b_sanitize') == 'none'
  test('coroutines-clang', find_program('clang.sh'),
    args: [berth_shared, coroutine_harness, coroutine_sources],
    suite: 'coroutines',
    timeout: 900,
  )
endif

test('every-call-has-an-awaitable', find_program('python3', native: true),
  args: [files('covered.py'), meson.project_source_root()],
  suite: 'coroutines',
)
