# The functions that wrap.c stands in for. Most are called through a pointer that the loader fills.
wrapped = ['NtCreateFile', 'NtQueryInformationThread', 'calloc', 'fclose', 'free', 'malloc']
foreach name : [
  'CloseHandle',
  'CloseThreadpoolTimer',
  'CloseThreadpoolWait',
  'CreateEventW',
  'CreateFileW',
  'CreateIoCompletionPort',
  'CreateJobObjectW',
  'CreateNamedPipeW',
  'CreateProcessW',
  'CreateThreadpoolTimer',
  'CreateThreadpoolWait',
  'CreateWaitableTimerExW',
  'DuplicateHandle',
  'FlsAlloc',
  'FlsSetValue',
  'FreeAddrInfoW',
  'GetAddrInfoW',
  'OpenProcess',
  'OpenProcessToken',
  'OpenThreadToken',
  'PostQueuedCompletionStatus',
  'SetConsoleCtrlHandler',
  'WSASocketW',
  'WSAStartup',
  '_beginthreadex',
  '_wfopen',
  'closesocket',
]
  wrapped += '__imp_' + name
endforeach
