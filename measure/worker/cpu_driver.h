// The host's memory and clock behind the driver's calls, so that the cpu is checked and timed by
// the code that does that for a GPU. Everything is done when its call returns. No CUDA is loaded.
#ifndef TUNE_MEASURE_WORKER_CPU_DRIVER_H
#define TUNE_MEASURE_WORKER_CPU_DRIVER_H

#include "measure/driver.h"

/// Has only the calls on memory and events, and those that wait. An allocation ends where a page
/// begins that cannot be read, and is aligned only as its size is.
Driver cpu_driver(void);

#endif
