/* berth: the I/O completion port model for portable C servers. This header includes the rest,
 * except <berth/win32.h>. Start reading at <berth/ticket.h>. */
#ifndef BERTH_H
#define BERTH_H

#include "berth/address.h"
#include "berth/base.h"
#include "berth/buffer_pool.h"
#include "berth/buffered.h"
#include "berth/context.h"
#include "berth/directory.h"
#include "berth/file.h"
#include "berth/handle.h"
#include "berth/layer.h"
#include "berth/local.h"
#include "berth/net.h"
#include "berth/pool.h"
#include "berth/port.h"
#include "berth/process.h"
#include "berth/readiness.h"
#include "berth/relay.h"
#include "berth/service.h"
#include "berth/signal.h"
#include "berth/standard.h"
#include "berth/stats.h"
#include "berth/status.h"
#include "berth/storage.h"
#include "berth/stream.h"
#include "berth/sync.h"
#include "berth/task.h"
#include "berth/ticket.h"
#include "berth/timer.h"
#include "berth/udp.h"
#include "berth/watch.h"

#endif
