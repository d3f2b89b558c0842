# Sets TUNE_CUDA_ROOT to a folder with CUDA's headers and NVRTC, 12.4 or later, and TUNE_NVRTC_DIR.
# It is the toolkit in $CUDA_HOME (by default /usr/local/cuda), or else NVIDIA's wheels in .deps/.
# The set-up runs this file with `cmake -P` to learn whether it must fetch those.

set(toolkit /usr/local/cuda)
if(NOT "$ENV{CUDA_HOME}" STREQUAL "")
    set(toolkit "$ENV{CUDA_HOME}")
endif()
get_filename_component(wheels "${CMAKE_CURRENT_LIST_DIR}/../.deps/nvidia/cu13" ABSOLUTE)

foreach(root "${TUNE_CUDA_ROOT}" "${toolkit}" "${wheels}")
    file(GLOB nvrtc "${root}/lib64/libnvrtc.so.1[2-9]" "${root}/lib/libnvrtc.so.1[2-9]")
    if(NOT (root AND nvrtc AND EXISTS "${root}/include/cuda.h" AND EXISTS "${root}/include/nvrtc.h"))
        continue()
    endif()
    file(STRINGS "${root}/include/cuda.h" version REGEX "^#define CUDA_VERSION ")
    string(REGEX MATCH "[0-9]+" version "${version}")
    if(version GREATER_EQUAL 12040)
        set(TUNE_CUDA_ROOT "${root}" CACHE PATH "CUDA's headers and NVRTC" FORCE)
        list(GET nvrtc 0 nvrtc)
        get_filename_component(TUNE_NVRTC_DIR "${nvrtc}" DIRECTORY)
        return()
    endif()
endforeach()

message(FATAL_ERROR "No CUDA 12.4 or later with NVRTC in ${toolkit}. Set CUDA_HOME to a toolkit, "
                    "or run scripts/setup, which fetches NVIDIA's wheels into .deps/.")
