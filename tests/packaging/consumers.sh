# shellcheck shell=bash
# tools/test packaging: each way to depend on berth, tried by the programs in consumer/ and
# tls-and-cpp/.

STRICT=(-Wall -Wextra -Wpedantic -Werror)

# new_consumer [PROJECT]: sets `folder` to a fresh copy of it.
new_consumer() {
    folder=$(mktemp -d "${scratch:?}/consumer.XXXXXX") &&
        cp -r "tests/packaging/${1:-consumer}/." "$folder"
}

# echoes SYSTEM PROGRAM
echoes() {
    same "$(run_on "$@" || echo "exit code $?")" "berth $(version): there and back"
}

file_url() {
    echo "file://${1// /%20}"
}

git_wrap() {
    printf '%s\n' '[wrap-git]' "url = $(file_url "${release:?}")" 'revision = HEAD'
}

make_archive() {
    meson dist -C "${release:?}/build-linux" --no-tests --formats gztar
}

archive_wrap() {
    local archive
    archive=$release/build-linux/meson-dist/berth-$(version).tar.gz
    printf '%s\n' '[wrap-file]' "directory = berth-$(version)" \
        "source_url = $(file_url "$archive")" "source_filename = ${archive##*/}" \
        "source_hash = $(cut -d ' ' -f 1 "$archive.sha256sum")"
}

# add_wrap KIND: to `folder`.
add_wrap() {
    mkdir "$folder/subprojects" &&
        { "$1_wrap" && printf '%s\n' '[provide]' 'dependency_names = berth, berth-tls'; } \
            >"$folder/subprojects/berth.wrap"
}

# through_wrap SYSTEM KIND. The fallback is forced in case this machine has berth installed.
through_wrap() {
    local folder
    new_consumer && add_wrap "$2" || return
    set_up "$1" "$folder" "$folder/build" --force-fallback-for=berth &&
        meson compile -C "$folder/build" && echoes "$1" "$folder/build/consumer" &&
        builds_only_the_library "$folder/build"
}

builds_only_the_library() {
    same "$(meson introspect --targets "$1" | jq -r '.[] | select(.build_by_default) | .name' | sort)" \
        $'berth\nconsumer' &&
        same "$(meson introspect --installed --tests "$1" | jq -c '[.installed[], .tests[]]')" '[]' &&
        ! grep -i criterion "$1/meson-logs/meson-log.txt"
}

installed_files() {
    local common=(lib/libberth.a lib/pkgconfig/berth.pc lib/cmake/berth/berth-config{,-version}.cmake)
    local -A libraries=(
        [linux]="lib/libberth.so lib/libberth.so.0 lib/libberth.so.$(version)
            lib/libberth-tls.so lib/libberth-tls.so.0 lib/libberth-tls.so.$(version)
            lib/libberth-tls.a lib/pkgconfig/berth-tls.pc include/berth/tls.h"
        [windows]="bin/libberth-0.dll lib/libberth.dll.a"
    )
    same "$(cd "${installed:?}/$1" && find . ! -type d -printf '%P\n' | sort)" \
        "$({ find include -type f && xargs -n 1 <<<"${libraries[$1]} ${common[*]}"; } | sort)"
}

# Runs a command as someone who has installed berth for SYSTEM.
with_installed() {
    local prefix=$installed/$1
    PKG_CONFIG_PATH=$prefix/lib/pkgconfig LD_LIBRARY_PATH=$prefix/lib WINEPATH=$prefix/bin "${@:2}"
}

# loads_berth SYSTEM PROGRAM
loads_berth() {
    local program=$2
    [[ $1 == linux ]] || program+=.exe
    "${TOOL_PREFIX[$1]}objdump" -p "$program" | grep -E '(NEEDED|DLL Name:) +libberth(\.so\.0|-0\.dll)$'
}

# through_compiler SYSTEM shared|static COMPILER OPTION...
through_compiler() {
    local folder flags static=()
    [[ $2 == shared ]] || static=(--static)
    new_consumer || return
    # shellcheck disable=SC2162 # pkg-config escapes spaces with backslashes
    read -a flags < <(pkg-config "${static[@]}" --cflags --libs berth) &&
        "${TOOL_PREFIX[$1]}$3" "${@:4}" "${STRICT[@]}" "${static[@]}" "$folder/echo.c" "${flags[@]}" \
            -o "$folder/consumer" &&
        echoes "$1" "$folder/consumer" &&
        same "$(loads_berth "$1" "$folder/consumer" >/dev/null && echo shared || echo static)" "$2"
}

# exit_waits_for_copies SYSTEM: a DLL's own exit handlers would come too late for that.
exit_waits_for_copies() {
    local flags program=$scratch/leaver-$1
    # shellcheck disable=SC2162 # pkg-config escapes spaces with backslashes
    read -a flags < <(pkg-config --cflags --libs berth) &&
        "${TOOL_PREFIX[$1]}gcc" tests/conformance/streams/other_main.c "${flags[@]}" -o "$program" &&
        loads_berth "$1" "$program" && seq 100000 >"$program.in" &&
        run_on "$1" "$program" leave alone 1 <"$program.in" | cmp - <(seq 100000)
}

# with_cmake SYSTEM OPTION...: configures `folder`, against a copy of the prefix in another place.
with_cmake() {
    local cross=() moved="$scratch/moved $1"
    [[ $1 == linux ]] || cross=(-DCMAKE_SYSTEM_NAME=Windows "-DCMAKE_C_COMPILER=${TOOL_PREFIX[$1]}gcc")
    [[ -d $moved ]] || cp -a "$installed/$1" "$moved" || return
    cmake -G Ninja "${cross[@]}" "-DCMAKE_PREFIX_PATH=$moved" "${@:2}" -S "$folder" -B "$folder/build" &&
        ! grep -F "$installed" "$folder/build/build.ninja"
}

through_cmake() {
    local folder
    new_consumer && with_cmake "$1" && cmake --build "$folder/build" &&
        echoes "$1" "$folder/build/consumer" && loads_berth "$1" "$folder/build/consumer" &&
        echoes "$1" "$folder/build/consumer-static" && ! loads_berth "$1" "$folder/build/consumer-static"
}

cmake_finds_only_what_is_there() {
    local folder=$scratch/requests
    mkdir "$folder" && cat >"$folder/CMakeLists.txt" <<'END' && with_cmake linux "-DTHIS=$(version)"
cmake_minimum_required(VERSION 3.19)
project(requests NONE)
function(expect found)
  find_package(berth ${ARGN} CONFIG QUIET)
  if(NOT berth_FOUND EQUAL found)
    message(SEND_ERROR "find_package(berth ${ARGN}) gave ${berth_FOUND}")
  endif()
endfunction()
expect(1)
expect(1 0.1)
expect(1 ${THIS} EXACT)
expect(1 0.1...${THIS})
expect(1 COMPONENTS tls OPTIONAL_COMPONENTS other)
expect(0 0.1 EXACT)
expect(0 0.1...<${THIS})
expect(0 0.999)
expect(0 COMPONENTS other)
set(CMAKE_DISABLE_FIND_PACKAGE_OpenSSL TRUE)
expect(1 COMPONENTS tls berth_static)
expect(0 COMPONENTS tls_static)
END
}

make_certificate() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 1 -subj /CN=localhost \
        -keyout "$scratch/key.pem" -out "$scratch/chain.pem"
}

# greets PROGRAM: OpenSSL's own client verifies it and gets the greeting.
greets() {
    run_on linux "$1" "$scratch/chain.pem" "$scratch/key.pem" | {
        read -r port && timeout 60 openssl s_client -quiet -connect "127.0.0.1:$port" \
            -CAfile "$scratch/chain.pem" -verify_hostname localhost -verify_return_error </dev/null
        cat
    } >"$scratch/greeting"
    same "$(<"$scratch/greeting")" $'hello over TLS\nsuccess'
}

both_run() {
    greets "$folder/build/tls-server" && echoes linux "$folder/build/coroutines"
}

tls_and_cpp_through_wrap() {
    local folder
    new_consumer tls-and-cpp && add_wrap git &&
        set_up linux "$folder" "$folder/build" --force-fallback-for=berth,berth-tls &&
        meson compile -C "$folder/build" && both_run
}

tls_and_cpp_through_pkg_config() {
    local folder
    new_consumer tls-and-cpp && set_up linux "$folder" "$folder/build" --werror --warnlevel 3 &&
        meson compile -C "$folder/build" && both_run && loads_berth linux "$folder/build/tls-server"
}

# It is run with no library path, so the package has to supply that.
tls_and_cpp_through_cmake() {
    local folder
    new_consumer tls-and-cpp && with_cmake linux && cmake --build "$folder/build" && both_run &&
        greets "$folder/build/tls-server-static" && ! loads_berth linux "$folder/build/tls-server-static"
}

# berth-tls and berth are linked statically, and the system's libraries are not.
tls_statically() {
    local folder flags
    new_consumer tls-and-cpp || return
    # shellcheck disable=SC2162 # pkg-config escapes spaces with backslashes
    read -a flags < <(pkg-config --static --cflags --libs berth-tls) || return
    flags=("${flags[@]/#-lberth-tls/-l:libberth-tls.a}")
    flags=("${flags[@]/#-lberth/-l:libberth.a}")
    gcc -std=c11 "${STRICT[@]}" "$folder/tls_server.c" "${flags[@]}" -o "$folder/tls-server" &&
        greets "$folder/tls-server" && ! loads_berth linux "$folder/tls-server"
}

headers_stand_alone() {
    local header compiler compilers=("${TOOL_PREFIX[$1]}"{gcc,g++}) language
    [[ $1 == windows ]] || compilers+=(clang clang++)
    while IFS= read -r header; do
        for compiler in "${compilers[@]}"; do
            language=(-x c -std=c11)
            [[ $compiler != *++ ]] || language=(-x c++ -std=c++11)
            printf '#include <%s>\n' "$header" "$header" |
                "$compiler" "${language[@]}" "${STRICT[@]}" -I"$installed/$1/include" -fsyntax-only - ||
                return
        done
    done < <(public_headers "$1")
}

conformance_stands_alone() {
    local program=$scratch/alone/berth-conformance
    install -D "${builds:?}/windows/tests/conformance/berth-conformance.exe" "$program.exe" &&
        ! "${TOOL_PREFIX[windows]}objdump" -p "$program.exe" | grep 'DLL Name: lib' &&
        (cd "$scratch/alone" && run_on windows "$program" --filter 'post/*') | tail -n 1 |
        grep -Ex '[1-9][0-9]* passed, 0 failed, [0-9]+ skipped'
}

part_packaging() {
    local system on
    need_release && check "meson dist" make_archive || return
    for system in linux windows; do
        on="for ${system^}"
        check "wrap from git, $on" through_wrap $system git
        check "wrap from the archive, $on" through_wrap $system archive
        check "installed files, $on" installed_files $system
        check "each header alone as C11 and C++11, $on" headers_stand_alone $system
        check "cc, shared, $on" with_installed $system through_compiler $system shared gcc -std=c11
        check "cc, static, $on" with_installed $system through_compiler $system static gcc -std=c11
        check "an exit waits for copies, shared, $on" with_installed $system exit_waits_for_copies $system
        check "C++, $on" with_installed $system through_compiler $system shared g++ -std=c++11
        check "CMake, $on" with_installed $system through_cmake $system
    done
    check "CMake's versions and components" cmake_finds_only_what_is_there
    if check "make a certificate" make_certificate; then
        check "a TLS server and coroutines, from a wrap" tls_and_cpp_through_wrap
        check "a TLS server and coroutines, by pkg-config" with_installed linux tls_and_cpp_through_pkg_config
        check "a TLS server and coroutines, by CMake" tls_and_cpp_through_cmake
        check "a TLS server, static" with_installed linux tls_statically
    fi
    need_build windows && check "the conformance suite as one .exe" conformance_stands_alone
}
