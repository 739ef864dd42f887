# shellcheck shell=bash disable=SC2034,SC2154 # the variables are measure.sh's
# The rows of tools/bench: who runs what, and the targets. measure.sh explains the words.

LIBRARY_PEERS=(libuv asio-epoll asio-uring)

# rings [ARGUMENT]...
rings() {
    peer ring ring-echo "$@"
    is_wanted ring-wait || return 0
    # It ends at once, saying why, on a kernel that cannot wait for a batch.
    if timeout 0.2 "$build/bench/peers/ring-echo" --wait-us 50 >/dev/null || (($? != 1)); then
        peer ring-wait ring-echo --wait-us 50 "$@"
    fi
}

compare_rings_with_libuv() {
    compare efficiency ring libuv
    compare efficiency ring-wait libuv
}

# echo_servers CONNECTIONS BYTES KIND_OF_LOAD
echo_servers() {
    "$3" --connections "$1" --size "$2"
    ours berth berth-echo --threads 1
    ours berth-epoll BERTH_BACKEND=epoll berth-echo --threads 1
    ours berth-await berth-echo-await --threads 1
    ours berth-cpp berth-echo-cpp --threads 1
    peer libuv uv-echo
    peer asio-epoll asio-echo
    peer asio-uring asio-uring-echo
    peer asio-coroutines asio-coroutine-echo
    rings --buffer $(($2 > 512 ? $2 : 512))
}

compare_coroutines() {
    compare efficiency berth-cpp berth '>=' 0.95
    compare efficiency berth-cpp asio-coroutines '>' 1
}

# many_echoes CONNECTIONS TARGET_AGAINST_LIBUV
many_echoes() {
    title="Echo of 64 B, $1 connections"
    echo_servers "${1//,/}" 64 saturating_load
    compare efficiency berth libuv '>=' "$2"
    compare efficiency berth asio-epoll '>' 1
    compare efficiency berth asio-uring '>=' 1
    compare cpu berth ring '<=' 1.05
    compare cpu berth ring-wait
    compare_rings_with_libuv
    compare efficiency berth-epoll libuv '>=' 1
    compare cpu berth-await berth '<=' 1.05
    compare_coroutines
    compare p99 berth libuv '<=' 1.1
    figure watcher berth '<=' 1.5
}

row_echo-1() {
    local other
    title='Echo of 64 B, 1 connection'
    echo_servers 1 64 load
    compare efficiency berth libuv '>=' 1
    for other in "${LIBRARY_PEERS[@]}"; do compare time berth "$other" '<=' 1; done
    compare time berth ring
    compare time berth ring-wait
    compare cpu berth ring
    compare cpu berth ring-wait
    compare_rings_with_libuv
    compare time berth-epoll libuv
    compare time berth-await berth
    compare_coroutines
    compare p99 berth libuv '<=' 1.1
    figure watcher berth '<=' 1.5
}

row_echo-64() {
    many_echoes 64 1.2
}

row_echo-1000() {
    many_echoes 1,000 1.3
}

# One request on each connection takes about 0.1 s, so a shorter turn would be all start and end.
row_echo-10000() {
    turn_ms=1000
    many_echoes 10,000 1.3
    figure threads berth '<=' 12
}

row_echo-64k() {
    local other
    title='Echo of 64 KiB, 16 connections'
    echo_servers 16 65536 saturating_load
    for other in "${LIBRARY_PEERS[@]}"; do compare rate berth "$other" '>=' 1; done
    compare rate berth ring
    compare rate berth ring-wait
    compare_rings_with_libuv
    compare rate berth-epoll libuv
    compare efficiency berth libuv
    compare cpu berth-await berth
    compare_coroutines
}

row_echo-2-workers() {
    title='Echo of 64 B, 1,000 connections, 2 workers'
    pinned=false turn_ms=200
    load --connections 1000
    ours berth berth-echo --threads 2
    ours berth-epoll BERTH_BACKEND=epoll berth-echo --threads 2
    peer libuv uv-echo --threads 2
    peer asio-epoll asio-echo --threads 2
    compare efficiency berth libuv '>=' 1
    compare efficiency berth asio-epoll '>=' 1
    compare rate berth libuv
    compare rate berth asio-epoll
    compare efficiency berth-epoll libuv
    compare p99 berth libuv
}

# paced_echoes REQUESTS_A_SECOND
paced_echoes() {
    local backend
    title="Echo of 64 B, $1 a second among 100 connections"
    turn_ms=200
    load --mode paced --rate "${1//,/}" --connections 100
    ours berth berth-echo --threads 1
    ours berth-epoll BERTH_BACKEND=epoll berth-echo --threads 1
    peer libuv uv-echo
    figure p50 libuv
    for backend in berth berth-epoll; do
        compare p50 $backend libuv '<=' 1.1
        compare p99 $backend libuv '<=' 1.1
    done
    compare cpu berth libuv
}

row_paced-light() {
    paced_echoes 5,000
}

row_paced-medium() {
    paced_echoes 50,000
}

row_paced-heavy() {
    paced_echoes 150,000
}

# reply_servers FAN_OUT
reply_servers() {
    ours berth berth-replies --fan-out "$1"
    ours berth-epoll BERTH_BACKEND=epoll berth-replies --fan-out "$1"
    ours berth-copies berth-replies --fan-out "$1" --copies 1
    ours berth-copies-epoll BERTH_BACKEND=epoll berth-replies --fan-out "$1" --copies 1
    ours berth-copies-await berth-replies --fan-out "$1" --tasks 1
    ours berth-copies-cpp berth-replies-cpp --fan-out "$1"
    peer libuv uv-replies --fan-out "$1"
    peer libuv-batched uv-replies --fan-out "$1" --batch 1
    peer asio-epoll asio-replies --fan-out "$1"
    compare efficiency berth-copies libuv-batched '>=' 1.1
    compare efficiency berth-copies-await libuv-batched '>=' 1.1
    compare efficiency berth-copies-cpp libuv-batched '>=' 1.1
    compare efficiency berth-copies-epoll libuv-batched
    compare efficiency berth-copies libuv
    compare efficiency berth asio-epoll
}

row_pipelined() {
    title='16 pipelined requests of 64 B, a send for each reply, 64 connections'
    saturating_load --connections 64 --pipeline 16
    reply_servers 0
    compare efficiency berth libuv-batched '>=' 0.9
    compare efficiency berth libuv '>=' 8
    compare efficiency berth-epoll libuv '>=' 5
}

row_fan-out() {
    title='Bursts of 16 messages of 64 B to 100 subscribers'
    saturating_load --mode fan-out --connections 100 --pipeline 16
    reply_servers 1
    compare efficiency berth libuv-batched
    compare efficiency berth libuv '>=' 5
    compare efficiency berth-epoll libuv '>=' 5
}

row_pipe() {
    title='64 B at a time through a pipe'
    ours berth berth-pipe
    ours berth-epoll BERTH_BACKEND=epoll berth-pipe
    ours berth-masking BERTH_DISABLE=quiet_pipes berth-pipe
    peer libuv uv-pipe
    compare efficiency berth libuv '>=' 0.9
    compare efficiency berth-epoll libuv
    compare efficiency berth-masking libuv
}

row_appends() {
    title='Appends of 64 B to one file, 256 queued'
    ours berth berth-appends "$scratch/log-berth"
    peer libuv uv-appends "$scratch/log-libuv"
    peer libuv-batched uv-appends "$scratch/log-batched" --batch 1
    compare efficiency berth libuv '>=' 5
    compare efficiency libuv-batched libuv
}

row_connect() {
    title='Connect, one exchange, close'
    load --mode connect --connections 64
    ours berth berth-echo --threads 1
    ours berth-epoll BERTH_BACKEND=epoll berth-echo --threads 1
    peer libuv uv-echo
    rings
    compare efficiency berth libuv '>=' 1.05
    compare efficiency berth-epoll libuv
    compare cpu berth ring
    compare cpu berth ring-wait
    compare_rings_with_libuv
}

row_udp() {
    title='UDP echo of 64 B, 128 in flight'
    load --mode udp --connections 4 --pipeline 32
    ours berth berth-udp
    ours berth-epoll BERTH_BACKEND=epoll berth-udp
    peer libuv uv-udp
    compare efficiency berth libuv '>' 1
    compare efficiency berth-epoll libuv
}

row_datagrams() {
    title='Datagrams of 1,200 B, 48 at a time'
    ours berth berth-datagrams
    ours berth-epoll BERTH_BACKEND=epoll berth-datagrams
    ours berth-plain BERTH_DISABLE=udp_send_offload,udp_recv_offload berth-datagrams
    peer mmsg mmsg-datagrams
    peer offload mmsg-datagrams --offload
    compare efficiency berth offload
    compare efficiency berth mmsg '>=' 6
    compare efficiency berth-epoll mmsg
    compare efficiency berth-plain mmsg
}

row_posts-1() {
    title='Posts in 64 chains, 1 thread'
    ours berth berth-posts --threads 1
    peer asio asio-posts --threads 1
    compare rate berth asio '>=' 1.2
}

row_posts-2() {
    title='Posts in 64 chains, 2 threads'
    pinned=false
    ours berth berth-posts --threads 2
    ours berth-1 berth-posts --threads 1
    peer asio asio-posts --threads 2
    compare rate berth asio '>=' 8
    compare rate berth berth-1 '>=' 1.7
}

row_handlers() {
    title='Handlers of 50 us, 2 workers'
    pinned=false turn_ms=200
    load --connections 32 --pipeline 16
    ours berth berth-compute --threads 2
    ours berth-1 berth-compute --threads 1
    compare rate berth berth-1 '>=' 1.7
}

row_timers() {
    title='Arm and cancel among 1,000,000 timers'
    ours berth berth-timers
    peer libuv uv-timers
    compare rate berth libuv '>=' 5
}

row_timer-moves() {
    title='Move one of 1,000,000 timers'
    ours berth berth-timers --move 1
    peer libuv uv-timers
    compare rate berth libuv '>=' 4
}

# Both work on other threads, and libuv on several, so both are given every CPU.
row_listing() {
    title='List and describe 100,000 files'
    pinned=false turn_ms=500
    ours berth berth-listing "$scratch/listed"
    peer libuv uv-listing "$scratch/listed"
    compare rate berth libuv '>' 1
    compare efficiency berth libuv
}

# in_styles SUFFIX PEER CALL [ARGUMENT]...: as callbacks, tasks and coroutines. PEER, with that
# suffix, is the contender to compare them with, or empty if no peer has such a call.
in_styles() {
    local style names=("berth$1" "berth-await$1" "berth-cpp$1")
    turn_ms=50
    for style in 0 1 2; do
        ours "${names[style]}" berth-calls "$3" "$scratch/calls-${names[style]}" --style $style "${@:4}"
        if [[ $2 ]]; then
            compare efficiency "${names[style]}" "$2$1" '>=' 1
        else
            figure cpu "${names[style]}"
        fi
    done
}

# small_calls CALL [ARGUMENT]...: one at a time, and in 64 chains or `deepest`. Each contender has
# a folder of its own, so that its watches see no other's changes.
small_calls() {
    local depth
    pinned=false
    for depth in 1 ${deepest:-64}; do
        peer "libuv-x$depth" uv-calls "$1" "$scratch/calls-uv-x$depth" --depth "$depth" "${@:2}"
        in_styles "-x$depth" libuv "$@" --depth "$depth"
    done
}

# posts_against_asio CALL THREADS [ARGUMENT]...
posts_against_asio() {
    local depth locks=0
    (($2 == 1)) || pinned=false
    [[ $1 != lock ]] || locks=1
    for depth in 1 64; do
        ((depth >= $2)) || continue
        peer "asio-x$depth" asio-posts --locks $locks --depth $depth --threads "${@:2}"
        in_styles "-x$depth" asio "$1" --depth $depth --threads "${@:2}"
    done
}

# peerless_calls CALL [ARGUMENT]...
peerless_calls() {
    in_styles -x1 '' "$@"
    in_styles -x64 '' "$@" --depth 64
}

row_calls-jobs() {
    title='Empty jobs'
    small_calls job
}

row_calls-short-jobs() {
    title='Jobs of about 10 us'
    small_calls job --work 10000
}

row_calls-describe() {
    title='Describe a path'
    small_calls describe
}

row_calls-open() {
    title='Open and close a file'
    small_calls open
}

row_calls-size() {
    title='Measure an open file'
    small_calls size
}

row_calls-rename() {
    title='Rename a file'
    small_calls rename
}

row_calls-directories() {
    title='Create and remove a directory'
    small_calls directory
}

row_calls-links() {
    title='Read a link'
    small_calls link
}

row_calls-resolve() {
    title='Look up localhost'
    small_calls resolve
}

row_calls-read() {
    title='Read 64 B of a cached file'
    small_calls read --size 64
}

row_calls-read-256k() {
    title='Read 256 KiB of a cached file'
    small_calls read --size 262144
}

row_calls-write() {
    title='Write 64 B over a cached file'
    small_calls write --size 64
}

row_calls-write-256k() {
    title='Write 256 KiB over a cached file'
    small_calls write --size 262144
}

row_calls-flush() {
    title='Flush a file with nothing to write'
    small_calls flush
}

row_calls-timers() {
    title='Timers of 1 ms'
    small_calls timer
}

row_calls-copy() {
    title='Copy a file of 64 B, and remove the copy'
    small_calls copy --size 64
}

row_calls-copy-1m() {
    title='Copy a file of 1 MiB, and remove the copy'
    small_calls copy --size 1048576
}

row_calls-file-locks() {
    title='Lock and unlock a byte of a file'
    pinned=false
    peerless_calls file-lock
}

row_calls-watches() {
    title='Change a watched file, and read the change'
    small_calls watch
}

row_calls-signals() {
    title='Send a signal and wait for it'
    local deepest=16 # each chain has a real-time signal
    small_calls signal
}

row_calls-datagrams() {
    title='Send and receive a datagram of 64 B'
    small_calls datagram --size 64
}

row_calls-datagrams-16k() {
    title='Send and receive a datagram of 16 KiB'
    small_calls datagram --size 16384
}

row_calls-list() {
    title='List a directory of 16 names'
    small_calls list
}

row_calls-spawn() {
    title='Spawn /bin/true and wait for it'
    local deepest=16
    small_calls spawn
}

row_calls-posts() {
    title='Posts, 1 thread'
    posts_against_asio post 1
}

row_rooms-1() {
    title='Posts to 8 rooms or strands, 1 thread'
    posts_against_asio post 1 --rooms 8
}

row_rooms-2() {
    title='Posts to 8 rooms or strands, 2 threads'
    posts_against_asio post 2 --rooms 8
}

row_lock-1() {
    title='berth_lock or std::mutex, 64 times a post, 1 thread'
    posts_against_asio lock 1
}

row_lock-2() {
    title='berth_lock or std::mutex, 64 times a post, 2 threads'
    posts_against_asio lock 2
}

row_calls-mutex() {
    title='Lock and unlock one berth_mutex'
    peerless_calls mutex
}

row_calls-semaphore() {
    title='Acquire and release a semaphore with permits for half the chains'
    peerless_calls semaphore
}

row_calls-event() {
    title='Wait for an event that is set'
    peerless_calls event
}

row_calls-channel() {
    title='Send and receive 8 B, a channel for each chain'
    peerless_calls channel
}

row_calls-channel-16k() {
    title='Send and receive 16 KiB, a channel for each chain'
    peerless_calls channel --size 16384
}

# Jobs have threads of their own, so one worker can use two CPUs unless it is pinned.
row_jobs-2() {
    local work job=(berth-calls job "$scratch/calls" --depth 64)
    title='Jobs in 64 chains, 2 workers'
    for work in empty:0 short:10000; do
        pinned=true
        ours "berth-pinned-${work%:*}" "${job[@]}" --work "${work#*:}"
        pinned=false
        ours "berth-1-${work%:*}" "${job[@]}" --work "${work#*:}"
        ours "berth-${work%:*}" "${job[@]}" --work "${work#*:}" --threads 2
        compare rate "berth-${work%:*}" "berth-1-${work%:*}" '>=' 1.6
        compare rate "berth-${work%:*}" "berth-pinned-${work%:*}"
    done
}

# children [ARGUMENT]...
children() {
    pinned=false
    ours berth berth-spawn "$@"
    ours berth-no-pidfd BERTH_DISABLE=pidfd berth-spawn "$@"
    peer libuv uv-spawn "$@"
    compare rate berth libuv '>=' 1
    compare rate berth-no-pidfd libuv
}

row_spawn() {
    title='Spawn a child and wait for it'
    children
}

row_spawn-4g() {
    title='Spawn a child and wait for it, with 4 GiB mapped'
    turn_ms=200
    children --map 4096
}

# The main thread, the watcher and the file threads.
row_spawn-1000() {
    title='1,000 children at once'
    children --count 1000
    figure threads berth '<=' 10
    figure threads berth-no-pidfd '<=' 10
}

# http_file BYTES CONNECTIONS
http_file() {
    mkdir -p "$scratch/files"
    head -c "$1" /dev/urandom >"$scratch/files/noise"
    load --mode http --file "$scratch/files/noise" --connections "$2"
    ours berth berth-httpd --threads 1 --root "$scratch/files"
    ours berth-epoll BERTH_BACKEND=epoll berth-httpd --threads 1 --root "$scratch/files"
    peer nginx nginx-httpd "$scratch"
    peer nginx-cached nginx-httpd "$scratch" --cache 1
    compare efficiency berth nginx '>=' 1
    compare efficiency berth nginx-cached
    compare efficiency berth-epoll nginx
}

row_http-1k() {
    title='HTTP, 1 KiB file, 64 connections'
    http_file 1024 64
}

row_http-1m() {
    title='HTTP, 1 MiB file, 8 connections'
    http_file 1048576 8
}

# The echo behind the proxy shares the load's CPU, so the proxy's own time is what is measured.
row_proxy() {
    title='Bulk through a proxy, echo of 1 MiB, 8 connections'
    load --connections 8 --size 1048576
    ours berth proxied-echo --cpu "$load_cpu" berth
    ours berth-epoll BERTH_BACKEND=epoll proxied-echo --cpu "$load_cpu" berth
    ours berth-copying BERTH_DISABLE=splice proxied-echo --cpu "$load_cpu" berth
    peer haproxy proxied-echo --cpu "$load_cpu" haproxy
    peer haproxy-tuned proxied-echo --cpu "$load_cpu" --pipe-size 262144 haproxy
    compare efficiency berth haproxy '>=' 1
    compare efficiency berth haproxy-tuned
    compare rate berth haproxy
    compare efficiency berth-epoll haproxy
    compare efficiency berth-copying haproxy
}

# kv_servers TARGET LOAD_ARGUMENT...
kv_servers() {
    saturating_load --size 16 "${@:2}"
    ours berth berth-kv --threads 1
    ours berth-epoll BERTH_BACKEND=epoll berth-kv --threads 1
    peer redis redis-kv
    compare efficiency berth redis '>=' "$1"
    compare efficiency berth-epoll redis
    [[ -x $build/conda/valkey/bin/valkey-server ]] || return 0
    peer valkey redis-kv --server "$build/conda/valkey/bin/valkey-server"
    compare efficiency berth valkey '>=' "$1"
}

row_kv-pipelined() {
    title='GET and SET, 16 at a time, 50 connections'
    kv_servers 1.5 --mode redis --connections 50 --pipeline 16
}

row_kv-single() {
    title='GET and SET, one at a time, 50 connections'
    kv_servers 1 --mode redis --connections 50
}

row_kv-fan-out() {
    title='PUBLISH to 100 subscribers'
    kv_servers 1.2 --mode publish --connections 101
}

# channels THREADS
channels() {
    ours berth berth-channels --threads "$1"
    ours berth-unbuffered berth-channels --threads "$1" --capacity 0
    peer asio asio-channels --threads "$1"
    peer asio-unbuffered asio-channels --threads "$1" --capacity 0
    compare efficiency berth asio '>=' 2
    compare efficiency berth-unbuffered asio-unbuffered '>=' 2
}

row_channel-1() {
    title='Hand-overs through 8 channels, 1 thread'
    channels 1
}

row_channel-2() {
    title='Hand-overs through 8 channels, 2 threads'
    pinned=false
    channels 2
}

# Makes $pem, with a P-256 key and a certificate for localhost that is its own authority.
tls_certificate() {
    pem=$scratch/tls.pem
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=localhost \
        -addext subjectAltName=DNS:localhost -keyout - >"$pem" 2>/dev/null
}

# https_servers LOAD_ARGUMENT...
https_servers() {
    local pem httpd
    tls_certificate
    mkdir -p "$scratch/files"
    httpd=(berth-httpd --threads 1 --root "$scratch/files" --cert "$pem" --key "$pem")
    load --ca "$pem" "$@"
    ours berth "${httpd[@]}"
    ours berth-epoll BERTH_BACKEND=epoll "${httpd[@]}"
    peer nginx nginx-httpd "$scratch" --tls 1
    compare efficiency berth nginx '>=' 1
    compare efficiency berth-epoll nginx
}

# https_file BYTES CONNECTIONS
https_file() {
    https_servers --mode http --file "$scratch/files/noise" --connections "$2"
    head -c "$1" /dev/urandom >"$scratch/files/noise"
}

row_https-1k() {
    title='HTTPS, 1 KiB file, 64 connections'
    https_file 1024 64
}

row_https-1m() {
    title='HTTPS, 1 MiB file, 8 connections'
    https_file 1048576 8
}

row_tls-handshakes() {
    title='Full TLS 1.3 handshakes, X25519 and P-256, 8 at once'
    https_servers --mode handshake --connections 8
}

# tls_echo_servers LOAD_ARGUMENT...
tls_echo_servers() {
    local pem
    tls_certificate
    load --ca "$pem" "$@"
    ours berth berth-tls-echo "$pem"
    ours berth-epoll BERTH_BACKEND=epoll berth-tls-echo "$pem"
    peer asio-epoll asio-tls-echo "$pem"
}

row_tls-echo() {
    title='TLS echo of 64 B, 64 connections'
    tls_echo_servers --connections 64
    compare efficiency berth asio-epoll '>=' 1.2
    compare efficiency berth-epoll asio-epoll
}

row_tls-echo-1000() {
    title='TLS echo of 64 B, 1,000 connections'
    tls_echo_servers --connections 1000
    compare efficiency berth asio-epoll '>=' 1.2
    compare efficiency berth-epoll asio-epoll
}

row_tls-idle() {
    title='1,000 idle TLS connections'
    turn_ms=500
    tls_echo_servers --mode idle --connections 1000
    figure footprint berth
    figure footprint asio-epoll
}

# sleeping_handler IDLE_CONNECTIONS
sleeping_handler() {
    pinned=false turn_ms=1000
    load --mode stall --idle "$1"
    ours berth berth-stall --concurrency 1
    ours berth-epoll BERTH_BACKEND=epoll berth-stall --concurrency 1
    peer libuv uv-stall
    figure p99 berth '<=' 1
    figure burst_p99 berth '<=' 1
    figure p99 berth-epoll '<=' 1
    figure p99 libuv
}

row_stall() {
    title='Others beside a handler that sleeps 100 ms'
    sleeping_handler 0
}

row_stall-idle() {
    title='Others beside a sleeping handler and 10,000 idle connections'
    sleeping_handler 10000
}

row_fsync() {
    title='Others beside a handler in fsync of 32 MiB'
    pinned=false turn_ms=500
    : >"$scratch/dirty"
    load --mode stall --line fsync --file "$scratch/dirty"
    ours berth berth-fsync "$scratch/dirty"
    ours berth-epoll BERTH_BACKEND=epoll berth-fsync "$scratch/dirty"
    figure blocked berth
    figure p99 berth
    figure blocked berth-epoll
    figure p99 berth-epoll
    compare p99 berth berth-epoll '<=' 1.1
}

row_idle() {
    title='10,000 idle connections'
    pinned=false turn_ms=500
    load --mode idle --connections 10000
    ours berth berth-echo
    ours berth-epoll BERTH_BACKEND=epoll berth-echo
    figure threads berth '<=' 12
    figure wakeups berth '<=' 0
    figure threads berth-epoll '<=' 12
    figure wakeups berth-epoll '<=' 0
}

row_trickle() {
    title='10 requests a second'
    pinned=false turn_ms=1000
    load --mode trickle --connections 1
    ours berth berth-echo
    ours berth-epoll BERTH_BACKEND=epoll berth-echo
    peer libuv uv-echo
    figure wakeup_rate berth '<=' 30
    figure wakeup_rate berth-epoll '<=' 30
    figure wakeup_rate libuv
}

# tenfold KIND COUNT OWN_BYTES. "Flat" and "linear" are taken to mean within a tenth.
tenfold() {
    title="Ten times the $1: $(($2 * 10)) against $2"
    scaling=("$@")
    compare instructions tenfold base '<=' 1.1
    compare bytes tenfold base '<=' 1.1
}

# The program's own pointer to each handle is not the library's memory.
row_scale-connections() {
    tenfold connections 1000 8
    figure instructions tenfold '<=' 1200
    figure bytes tenfold '<=' 320
}

row_scale-timers() {
    tenfold timers 100000 0
    figure instructions tenfold
    figure bytes tenfold
}

row_scale-tasks() {
    tenfold tasks 1000 0
    figure instructions tenfold
    figure bytes tenfold
}
