// SPDX-License-Identifier: GPL-2.0
/*
 * Functions for what Rust cannot reach: inline functions, macros, anonymous unions, and all that
 * differs between kernels. They are one translation unit, since the headers are slow to parse,
 * and are in the C89 that the oldest kernels ask for.
 */

#include "../bindings.h"
#include "../probes_generated.h"

#include "cpu.c"
#include "irq.c"
#include "misc.c"
#include "miscdev.c"
#include "mmio.c"
#include "perf.c"
#include "perf_private.c"
#include "platform.c"
#include "sync.c"
#include "sysfs.c"
#include "tasks.c"
#include "time.c"
#include "watch.c"

#ifdef MET_UNCORE
#include "params.c"
#endif

#ifdef MET_CORES
#include "cores.c"
#endif
