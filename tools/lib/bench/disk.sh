# shellcheck shell=bash disable=SC2034,SC2154 # the variables are measure.sh's
# The rows of tools/bench for random 4 KiB file transfers. measure.sh explains the words.

# disk_programs FILE [ARGUMENT]...
disk_programs() {
    ours berth berth-disk "$@"
    ours berth-epoll BERTH_BACKEND=epoll berth-disk "$@"
    peer ring ring-disk "$@"
    peer libuv uv-disk "$@"
}

# cached_reads FILE. libuv reads on a pool of threads, so it is also given every CPU.
cached_reads() {
    disk_programs "$1"
    pinned=false peer libuv-unpinned uv-disk "$1"
    compare rate berth libuv '>=' 2.3
    compare rate berth libuv-unpinned '>=' 2.3
}

row_reads() {
    title='Cached random 4 KiB reads, depth 32'
    cached_reads "$scratch/cached"
    compare time berth ring '<=' 1.1
    compare rate ring libuv
    compare rate berth-epoll libuv
}

# "As from the cache" is taken to mean within a tenth. The file has no name, so it ends with the run.
row_reads-tmpfs() {
    local name file
    title='Random 4 KiB reads on tmpfs, depth 32'
    name=$(mktemp -p /dev/shm)
    exec {file}<"$name"
    rm "$name"
    cached_reads "/proc/$$/fd/$file"
    ours berth-cached berth-disk "$scratch/cached"
    ours berth-epoll-cached BERTH_BACKEND=epoll berth-disk "$scratch/cached"
    compare efficiency berth berth-cached '>=' 0.9
    compare efficiency berth-epoll berth-epoll-cached '>=' 0.9
    compare efficiency berth ring
}

# Each contender mounts an overlay of its own, in a private namespace.
row_reads-overlayfs() {
    local backend
    title='Cached random 4 KiB reads on overlayfs, depth 32'
    pinned=false
    mkdir -p "$scratch"/{top,bottom,overlay}
    # shellcheck disable=SC2016 # for the inner shell
    launcher=(unshare --map-root-user --mount sh -c
        'cd "$0" && mount -t overlay -o lowerdir=top:bottom overlay overlay && exec "$@"' "$scratch")
    if ! "${launcher[@]}" true; then
        echo '  left out: overlayfs cannot be mounted in a private namespace here' >&2
        return
    fi
    "$build/bench/berth-disk" --seconds 0 "$scratch/bottom/cached" </dev/null >/dev/null
    disk_programs "$scratch/overlay/cached"
    for backend in berth berth-epoll; do
        compare rate "$backend" libuv '>=' 1
        compare efficiency "$backend" libuv '>=' 1
    done
    compare efficiency berth ring
}

# waiting_transfers FILE [ARGUMENT]...: transfers that other threads may carry, on any CPU.
waiting_transfers() {
    pinned=false turn_ms=200
    disk_programs "$@"
    peer ring-registered ring-disk --registered "$@"
    peer asio-uring asio-disk "$@"
    peer fio fio-disk "$@"
}

compare_with_other_rings() {
    local other
    for other in ring-registered asio-uring fio; do compare efficiency berth "$other"; done
    figure cpu berth
    figure cpu ring
}

# unbuffered_transfers DEPTH TARGET FILE [ARGUMENT]...
unbuffered_transfers() {
    local backend against_libuv=()
    waiting_transfers "${@:3}" --unbuffered --depth "$1"
    for backend in berth berth-epoll; do
        compare efficiency "$backend" ring '>=' "$2"
        compare rate "$backend" ring '>=' 0.8
    done
    (($1 == 1)) || against_libuv=('>=' 5)
    compare efficiency berth libuv "${against_libuv[@]}"
    compare_with_other_rings
}

# buffered_transfers TARGET FILE [ARGUMENT]...
buffered_transfers() {
    waiting_transfers "${@:2}"
    compare efficiency berth ring '>=' "$1"
    compare efficiency berth-epoll libuv '>' 1
    compare efficiency berth libuv
    compare rate berth ring
    compare_with_other_rings
}

row_disk-reads-1() {
    title='Unbuffered random 4 KiB reads, depth 1'
    unbuffered_transfers 1 0.8 "$scratch/read"
}

row_disk-reads-32() {
    title='Unbuffered random 4 KiB reads, depth 32'
    unbuffered_transfers 32 0.85 "$scratch/read"
}

row_disk-reads-128() {
    title='Unbuffered random 4 KiB reads, depth 128'
    unbuffered_transfers 128 0.85 "$scratch/read"
}

row_disk-writes-32() {
    title='Unbuffered random 4 KiB writes, depth 32'
    unbuffered_transfers 32 0.85 "$scratch/written" --write
}

row_disk-writes-128() {
    title='Unbuffered random 4 KiB writes, depth 128'
    unbuffered_transfers 128 0.85 "$scratch/written" --write
}

row_disk-cold-reads() {
    title='Buffered random 4 KiB reads that miss the cache, depth 32'
    buffered_transfers 0.75 "$scratch/read" --cold
}

row_disk-buffered-writes() {
    title='Buffered random 4 KiB writes, depth 32'
    buffered_transfers 0.9 "$scratch/dirtied" --write
}

# nbd_servers MODE BYTES DEPTH [--unbuffered]: the target holds against every setting of the peers.
# nbdkit cannot bypass the cache; the nearest that it has drops what it has read or written.
nbd_servers() {
    local file=$scratch/served$4 direct=off cache=default engines=(threads io_uring) each
    [[ -z $4 ]] || direct=on cache=none engines+=(native)
    "$build/bench/berth-disk" --seconds 0 ${4:+"$4"} "$file" </dev/null >/dev/null
    turn_ms=200
    load --mode "$1" --size "$2" --pipeline "$3"
    ours berth berth-nbd --threads 1 ${4:+"$4"} "$file"
    ours berth-epoll BERTH_BACKEND=epoll berth-nbd --threads 1 ${4:+"$4"} "$file"
    for each in "${engines[@]}"; do
        peer "qemu-nbd-$each" nbd-peer -- qemu-nbd --bind=127.0.0.1 --persistent --image-opts \
            "driver=file,filename=${file//,/,,},locking=off,aio=$each,cache.direct=$direct"
        compare efficiency berth "qemu-nbd-$each" '>=' 1.5
    done
    for each in 1 4 16; do
        peer "nbdkit-$each" nbd-peer -- nbdkit --foreground --ipaddr=127.0.0.1 "--threads=$each" \
            --log=null file "file=$file" "cache=$cache" fadvise=random
        compare efficiency berth "nbdkit-$each" '>=' 1.5
    done
    compare efficiency berth-epoll berth
    figure cpu berth
}

row_nbd-reads() {
    title='NBD, cached random 4 KiB reads, depth 32'
    nbd_servers nbd-reads 4096 32 ''
}

row_nbd-writes() {
    title='NBD, buffered random 4 KiB writes, depth 32'
    nbd_servers nbd-writes 4096 32 ''
}

row_nbd-disk-reads() {
    title='NBD, unbuffered random 4 KiB reads, depth 32'
    nbd_servers nbd-reads 4096 32 --unbuffered
}

row_nbd-disk-writes() {
    title='NBD, unbuffered random 4 KiB writes, depth 32'
    nbd_servers nbd-writes 4096 32 --unbuffered
}

row_nbd-bulk-reads() {
    title='NBD, cached random 256 KiB reads, depth 8'
    nbd_servers nbd-reads 262144 8 ''
}
