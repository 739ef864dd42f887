@echo off
rem Runs berth's conformance suite, its examples and an echo benchmark, and writes report.txt.
rem It uses loopback, this folder and temporary files. "run.cmd timer*" chooses the suite's tests.
setlocal
cd /d "%~dp0"
set "filter=%~1"
if "%filter%"=="" set "filter=*"
set result=Everything passed.

type versions.txt >report.txt
ver >>report.txt
>>report.txt echo %NUMBER_OF_PROCESSORS% processors

echo Running the conformance suite, which takes some minutes.
>>report.txt echo == The conformance suite, tests "%filter%"
tests\conformance\berth-conformance.exe --filter "%filter%" >suite.txt 2>&1
if not "%errorlevel%"=="0" set result=SOMETHING FAILED.
type suite.txt >>report.txt
del suite.txt

echo Running the examples.
>>report.txt echo == The examples
berth-copy.exe LICENSE.txt copied.txt >>report.txt 2>&1
if not "%errorlevel%"=="0" set result=SOMETHING FAILED.
call :drive "berth-echo-await.exe" "--size 65536"
call :drive "berth-httpd.exe --root ." "--mode http --file copied.txt"
call :drive "berth-kv.exe" "--mode redis"
del copied.txt

echo Running the benchmark.
>>report.txt echo == Echoes of 64 bytes. The servers take turns, and share the processors with the client.
for %%r in (1 2 3 4) do call :round

>>report.txt echo %result%
type report.txt
if "%result%"=="Everything passed." exit /b 0
exit /b 1

:round
call :drive "berth-echo.exe --threads 1" "--connections 64"
call :drive "uv-echo.exe" "--connections 64"
call :drive "berth-echo.exe" "--connections 64"
exit /b

rem drive SERVER OPTIONS: berth-load verifies every reply.
:drive
>>report.txt echo %~1
with-server.exe %1 "berth-load.exe %~2" >>report.txt 2>&1
if not "%errorlevel%"=="0" set result=SOMETHING FAILED.
exit /b
