# Each fuzz_NAME.c is a target of libFuzzer. Without TUNE_FUZZ it is a test instead, which replays
# the inputs in kept/NAME: its seeds, and one of each kind that once found a fault.
add_library(fuzz_mutate OBJECT mutate.c)

function(tune_add_fuzzer name)
    add_executable(fuzz_${name} fuzz_${name}.c fuzz.c)
    target_link_libraries(fuzz_${name} PRIVATE tune_base ${ARGN})
    if(TUNE_FUZZ)
        target_link_libraries(fuzz_${name} PRIVATE fuzz_mutate)
        target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    else()
        target_sources(fuzz_${name} PRIVATE replay.c)
        file(GLOB kept CONFIGURE_DEPENDS kept/${name}/*)
        add_test(NAME fuzz/${name} COMMAND fuzz_${name} ${kept})
    endif()
endfunction()

tune_add_fuzzer(workload tune_search)
tune_add_fuzzer(schedule tune_search)
tune_add_fuzzer(shapes tune_suite)
tune_add_fuzzer(safetensors tune_workload)
tune_add_fuzzer(ptx tune_emulator tune_cuda_headers)
