# find_package(tune) gives tune_add_kernels, and these targets:
#   tune::tune      the shared library      tune::program   the program
#   tune::static    the static library      tune::emulator  the stand-in for the CUDA driver

include(${CMAKE_CURRENT_LIST_DIR}/tuneTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/TuneKernels.cmake)
