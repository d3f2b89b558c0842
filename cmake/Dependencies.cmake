# The libraries that tune links, and the CUDA headers. libcuda and NVRTC are loaded at run time.

find_package(Threads REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson)
set(TUNE_SYSTEM_LIBRARIES sqlite3 jansson m dl pthread) # For those who link the static library.

include(${CMAKE_CURRENT_LIST_DIR}/Cuda.cmake)
message(STATUS "CUDA headers and NVRTC: ${TUNE_CUDA_ROOT}")
add_library(tune_cuda_headers INTERFACE)
target_include_directories(tune_cuda_headers SYSTEM INTERFACE ${TUNE_CUDA_ROOT}/include)
