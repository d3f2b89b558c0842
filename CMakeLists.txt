cmake_minimum_required(VERSION 3.22)
project(tune VERSION 0.1.0 LANGUAGES C)

option(TUNE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TUNE_WERROR "Treat compiler warnings as errors" OFF)
option(TUNE_FUZZ "Build tests/fuzz with libFuzzer; needs Clang" OFF)
set(TUNE_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize takes them")
set(TUNE_PTX_CORPUS "" CACHE PATH "Folder of PTX cases; their tests are skipped without it")

include(cmake/Folders.cmake)
include(cmake/Dependencies.cmake)

foreach(folder base emulator ir target workload schedule postproc codegen measure db search replay api cli
        bench bench/gpu)
    add_subdirectory(${folder})
endforeach()

if(TUNE_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
