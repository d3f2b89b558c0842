// The check that moves the plan's regions through the host: for small problems, and for the blocks
// of a large one that the emulator runs. Memory outside the regions is never touched.
#ifndef TUNE_MEASURE_WORKER_HOST_CHECK_H
#define TUNE_MEASURE_WORKER_HOST_CHECK_H

#include "measure/worker/judge.h"

/// The judge's arguments are allocated, and its scalars set.
tune_status host_check(Judge *judge, const Launcher *launcher);

#endif
