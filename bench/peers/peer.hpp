// What the C peers share, for those in C++.
#ifndef PEER_HPP
#define PEER_HPP

#include <berth.h>

extern "C" {
#define _Noreturn [[noreturn]] // NOLINT(bugprone-reserved-identifier): C's own word
#include "disk.h"
#include "peer.h"
#include "workloads.h"
#undef _Noreturn
}

#endif
