# shellcheck shell=bash
# Wine for a tool's run. Source this file, call `wine_start FOLDER`, and `wine_stop` on exit.

# wine_at_fixed_addresses FOLDER. Debian's Wine has no preloader, so in about one start in 10,000 a
# randomly placed heap covers a page that it must map, and the process dies. This puts a `wine`
# without that randomness first on the path, unless a sandbox forbids it.
wine_at_fixed_addresses() {
    setarch -R true 2>/dev/null || return 0
    mkdir -p "$1"
    printf '#!/usr/bin/env bash\nexec setarch -R %q "$@"\n' "$(command -v wine)" >"$1/wine"
    chmod +x "$1/wine"
    PATH=$1:$PATH
}

# wine_prepare FOLDER: makes it the prefix of this process and its children. A WINEPREFIX that the
# caller set is used as it is, and its server is left alone.
wine_prepare() {
    export WINEDEBUG=${WINEDEBUG:--all} WINEDLLOVERRIDES="mscoree,mshtml="
    [[ -z ${WINEPREFIX:-} ]] || return 0
    export WINEPREFIX=$1 own_wine_prefix=$1
    mkdir -p "$WINEPREFIX"
    wine_at_fixed_addresses "$WINEPREFIX.bin"
}

# Fills the prefix and keeps its server up, since a cold start costs seconds.
wine_boot() {
    [[ -n ${own_wine_prefix:-} ]] || return 0
    # Wine's background processes would hold the caller's pipes open.
    { wineserver --persistent || true; } </dev/null &>"$WINEPREFIX.log"
    # The first program boots Wine. wineboot would do so again, and start a second service manager.
    wine cmd /c exit </dev/null &>>"$WINEPREFIX.log" || {
        cat "$WINEPREFIX.log" >&2
        return 1
    }
}

wine_start() {
    wine_prepare "$1" && wine_boot
}

wine_stop() {
    [[ -z ${own_wine_prefix:-} ]] || WINEPREFIX=$own_wine_prefix wineserver --kill || true
}
