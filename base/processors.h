#ifndef TUNE_BASE_PROCESSORS_H
#define TUNE_BASE_PROCESSORS_H

/// Those that this process may run on, which in a container or a batch job are not all there are.
int processor_count(void);

#endif
