# shellcheck shell=bash
# The linters, for tools/lint and tools/test. They look at the files in the array lint_files.

# shellcheck disable=SC2034
LINT_PACKAGES=(libclang-rt-dev clang-format clang-tidy shellcheck mypy)
# Fixed, since each series formats a little differently.
RUFF_VERSION=0.16

# lint_choose [PATH...]: files and folders, relative to the checkout. With none, the whole project.
lint_choose() {
    (($#)) || set -- .ci bench examples include src tests tools
    mapfile -t lint_files < <(find "$@" -type f | sed 's|^\./||' | sort -u)
}

# chosen PATTERN: the chosen files whose paths match, one a line.
chosen() {
    printf '%s\n' "${lint_files[@]}" | { grep -E "$1" || true; }
}

lint_format() {
    chosen '\.[ch](pp)?$' | xargs -d '\n' -r clang-format --dry-run --Werror
}

lint_scripts() {
    chosen '\.sh$|^(tools|\.ci)/[^/.]+$' | xargs -d '\n' -r shellcheck --external-sources
}

# lint_python RUFF_ARGUMENT...
lint_python() {
    chosen '\.py$' | xargs -d '\n' -r "$(conda_prefix ruff)/bin/ruff" "$@" --no-cache
}

lint_types() {
    mypy --strict --python-version 3.11 "--cache-dir=${builds:?}/mypy" tools/lib/reports tools/lib/reference
}

# Lists the files that BUILD compiles, and leaves their commands where `tidy` reads them: each once,
# since clang-tidy would look at a file as many times as it is compiled.
compiled_in() {
    local folder=${builds:?}/$1
    configure "$1" >"${scratch:?}/configure" || {
        cat "$scratch/configure" >&2
        return 1
    }
    mkdir -p "$folder/tidy"
    jq 'unique_by(.file)' "$folder/compile_commands.json" >"$folder/tidy/compile_commands.json"
    jq -r '.[].file' "$folder/tidy/compile_commands.json" |
        (cd "$folder" && xargs -d '\n' realpath -m --relative-to="${root:?}") | sort
}

# tidy BUILD OPTION...: for the files named on standard input.
tidy() {
    local build=$1
    shift
    xargs -d '\n' -r -n 4 -P "$(nproc)" nice clang-tidy --quiet -p "$builds/$build/tidy" \
        --extra-arg-before=-Wno-unknown-warning-option "$@" 2>&1 | sed '/ warnings\? generated\.$/d'
}

# tidy_alone PATTERN OPTION...: for the files on standard input that match.
tidy_alone() {
    { grep -E "$1" || true; } | xargs -d '\n' -r -P "$(nproc)" -I {} nice clang-tidy --quiet {} -- \
        -Iinclude -D_GNU_SOURCE -Isrc/tls/include -Iexamples/support -Ibench/support -Iexamples/kv \
        -Iexamples/nbd -Isrc/common -Isrc/linux "${@:2}"
}

# Each file is read as the first build that compiles it reads it. One that neither compiles, such as
# a program that a test builds, has only the public and the support headers.
lint_tidy() {
    local left=${scratch:?}/left compiled=$scratch/compiled build code=0
    local -A target=([native]=$(gcc -dumpmachine) [windows]=x86_64-w64-mingw32)
    chosen '\.c(pp)?$' >"$left"
    for build in native windows; do
        [[ -s $left ]] || break
        compiled_in $build >"$compiled" || return
        comm -12 "$left" "$compiled" | tidy $build "--extra-arg-before=--target=${target[$build]}" ||
            code=1
        comm -23 "$left" "$compiled" >"$left.new"
        mv "$left.new" "$left"
    done
    tidy_alone '_win32\.c$' "--target=${target[windows]}" <"$left" || code=1
    sed '/_win32\.c$/d' "$left" | tidy_alone '\.c$' || code=1
    tidy_alone '\.cpp$' -std=c++20 <"$left" || code=1
    return $code
}

run_linters() {
    check clang-format lint_format
    check shellcheck lint_scripts
    if [[ -n $(chosen '\.py$') ]] && need_conda ruff ruff $RUFF_VERSION; then
        check "ruff check" lint_python check
        check "ruff format" lint_python format --diff
    fi
    [[ -z $(chosen '^tools/.*\.py$') ]] || check mypy lint_types
    check clang-tidy lint_tidy
}
