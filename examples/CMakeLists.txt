# The example programs, as a project of its own; docs/library.md says how to build and run them.
cmake_minimum_required(VERSION 3.22)
project(tune_examples LANGUAGES C)

if(NOT TARGET tune::tune) # Else tune is a part of this build, as after FetchContent.
    find_package(tune 0.1 REQUIRED)
endif()

add_executable(replayed_kernels replayed_kernels.c)
tune_add_kernels(replayed_kernels LOG replayed_kernels.jsonl NAME linear DYNAMIC M)

foreach(program toy_compiler hand_schedule)
    add_executable(${program} ${program}.c)
    tune_link_driver(${program})
endforeach()
target_link_libraries(toy_compiler PRIVATE tune::tune)
target_link_libraries(hand_schedule PRIVATE tune::static)
