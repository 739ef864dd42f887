# shellcheck shell=bash
# The archive for real Windows: how tools/windows-kit packs it, and the part of tools/test that runs it.

# shellcheck disable=SC2034
KIT_PACKAGES=("${WINDOWS_PACKAGES[@]}" cmake dpkg-dev)
KIT_EXAMPLES=(copy echo echo-await httpd kv)

# Debian has no libuv for Windows, so this takes its source, with lists of its own.
fetch_libuv() {
    local folder=${builds:?}/libuv
    [[ ! -d $folder/source ]] || return 0
    rm -rf "$folder" && mkdir -p "$folder"/{lists/partial,parts} || return
    local apt=(apt-get -qq -o "Dir::Etc::SourceList=$folder/sources.list" -o "Dir::Cache=$folder"
        -o "Dir::Etc::SourceParts=$folder/parts" -o "Dir::State::Lists=$folder/lists")
    echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
        "http://deb.debian.org/debian trixie main" >"$folder/sources.list"
    (cd "$folder" && "${apt[@]}" update && "${apt[@]}" source libuv1 && mv libuv1-*/ source)
}

# Afresh: if the compiler has moved, as behind ccache, CMake forgets the target system for good.
build_libuv() {
    rm -rf "$builds/libuv/build"
    cmake -S "$builds/libuv/source" -B "$builds/libuv/build" -G Ninja -DCMAKE_SYSTEM_NAME=Windows \
        -DCMAKE_C_COMPILER=x86_64-w64-mingw32-gcc -DCMAKE_BUILD_TYPE=Release -DBUILD_TESTING=OFF &&
        nice ninja -C "$builds/libuv/build" --quiet uv_a
}

# The examples are measured, so they have a build without assertions.
build_kit_programs() {
    local targets=("${KIT_EXAMPLES[@]/#/examples/berth-}" bench/berth-load)
    set_up_folder "$builds/kit" --buildtype release -Dtests=disabled -Dtls=disabled \
        --cross-file tools/mingw64.ini &&
        nice ninja -C "$builds/kit" --quiet "${targets[@]/%/.exe}" &&
        (cd "$builds/kit" && cp "${targets[@]/%/.exe}" "$1") || return
    local compile=(x86_64-w64-mingw32-gcc -O2 -Wall -Wextra -Werror -static)
    "${compile[@]}" tools/lib/kit/with_server_win32.c -o "$1/with-server.exe" &&
        "${compile[@]}" -Iinclude -Iexamples/support -Ibench/support -isystem "$builds/libuv/source/include" \
            bench/peers/{uv_echo,uv_server,peer_win32}.c "$builds/kit/bench/libbench-support.a" \
            "$builds/kit/examples/support/libexample-support.a" "$builds/kit/src/libberth.a" \
            "$builds/libuv/build/libuv.a" -o "$1/uv-echo.exe" \
            -l{ws2_32,ntdll,iphlpapi,synchronization,psapi,userenv,dbghelp,ole32} &&
        cp "$builds/libuv/source/LICENSE" "$1/LICENSE-libuv.txt"
}

# pack_kit ARCHIVE
pack_kit() {
    local kit=${scratch:?}/berth-kit
    mkdir -p "$kit" && fetch_libuv && build_libuv && build_kit_programs "$kit" &&
        build_conformance windows && copy_conformance windows "$kit" &&
        cp LICENSE "$kit/LICENSE.txt" && sed 's/$/\r/' tools/lib/kit/run.cmd >"$kit/run.cmd" || return
    echo "berth $(git describe --always --dirty 2>/dev/null);" \
        "libuv $(dpkg-parsechangelog -l "$builds/libuv/source/debian/changelog" -S Version)" >"$kit/versions.txt"
    python3 -m zipfile --create "$1" "$kit"
}

# Without the tests' path, since the archive must have all that it needs.
run_kit() {
    local kit=$scratch/unpacked/berth-kit
    python3 -m zipfile --extract "$1" "$scratch/unpacked" || return
    # Wine's desktop process inherits the output of the program that starts it, and would keep the
    # report locked. So an idle server starts it first, and keeps it up.
    wine "$kit/berth-echo.exe" </dev/null &>/dev/null &
    local idle=$!
    timeout 60 bash -c 'until wine wmic process get name | tr -d "\0" | grep -q explorer; do :; done'
    (cd "$kit" && WINEPATH='' timeout 1800 wine cmd /c run.cmd ${FILTER:+"$FILTER"}) &>"$scratch/console"
    kill "$idle"
    cat "$kit/report.txt" && grep -q '^Everything passed' "$kit/report.txt" &&
        grep -q '^[1-9][0-9]* passed, 0 failed' "$kit/report.txt" &&
        (($(grep -c 'verified .* per second' "$kit/report.txt") == 15))
}

part_kit() {
    check "pack the archive for Windows" pack_kit "$builds/berth-kit.zip" &&
        check "run the archive under Wine" run_kit "$builds/berth-kit.zip"
}
