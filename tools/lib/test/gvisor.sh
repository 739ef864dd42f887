# shellcheck shell=bash
# The part of tools/test that runs in gVisor's sandbox, which was runsc 0.0~20221219.0 for the reasons
# that its skips give. The ordinary tests cover the ways round what else it lacks:
#
#   no EPOLLRDHUP                          a short TCP read is followed by another
#   RWF_NOWAIT is ignored                  an adopted pipe is reopened privately
#   no RWF_APPEND or openat2               appends reopen the file, and berth_file_open_in walks
#   connections inherit only some options  berth copies those that were set through it
#   no UDP offload, whatever the option reads

# in_gvisor COMMAND...: the sandbox sees this machine's files and keeps its own changes to them in
# memory. Its only network is a loopback of its own. It prints through a pipe, since in a file its
# output and its errors would overwrite each other.
in_gvisor() {
    local options=(--network=none --ignore-cgroups "--root=${scratch:?}/runsc")
    ((EUID == 0)) || options+=(--rootless)
    timeout 1800 runsc "${options[@]}" 'do' "$@" 2>&1 | cat
}

falls_to_epoll() {
    in_gvisor "${builds:?}/native/tests/conformance/berth-backend" | grep '^epoll: '
}

part_gvisor() {
    check "gVisor starts" in_gvisor true || return
    once "build the conformance suite" build_conformance native || return
    check "under gVisor, berth chooses epoll" falls_to_epoll
    in_gvisor "$builds/native/tests/conformance/berth-conformance" --jobs 2 &>"$scratch/output"
    tally "conformance under gVisor" $? "$scratch/output"
}
