# The layers, lowest first: see docs/architecture.md.
system_sources = []
foreach layer : ['sys', 'signal', 'iocp', 'fs', 'directory', 'watch', 'pipe', 'wait', 'net',
  'stream', 'child', 'backend']
  subdir(layer)
endforeach

system_args = ['-D_WIN32_WINNT=0x0A00', '-DWIN32_LEAN_AND_MEAN']
system_deps = []
system_libraries = ['ws2_32', 'ntdll', 'advapi32', 'iphlpapi', 'synchronization']
foreach name : system_libraries
  system_deps += cc.find_library(name)
endforeach
