# find_package(tune) gives tune_add_kernels, and these targets:
#   tune::tune      the shared library      tune::program   the program
#   tune::static    the static library      tune::emulator  the stand-in for the CUDA driver

# The prefix is counted up from here, which goes wrong if /lib is a link to /usr/lib.
get_filename_component(_tune_folder ${CMAKE_CURRENT_LIST_DIR} REALPATH)
include(${_tune_folder}/tuneTargets.cmake)
include(${_tune_folder}/TuneKernels.cmake)
unset(_tune_folder)
