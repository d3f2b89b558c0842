add_subdirectory(stand_ins)
set(stand_ins "LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/stand_ins")

tune_add_tests(USES tune_search)
add_dependencies(faults_test_compilers stand_ins)
set_tests_properties(faults/test_compilers PROPERTIES ENVIRONMENT ${stand_ins})

find_package(Python3 COMPONENTS Interpreter)
if(Python3_FOUND)
    set(tests test_run test_devices)
    if(TARGET tune-mpi)
        list(APPEND tests test_ranks)
    endif()
    foreach(test ${tests} soak)
        add_test(NAME faults/${test}
                 COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${test}.py)
        set_tests_properties(faults/${test} PROPERTIES ENVIRONMENT TUNE_BUILD=${PROJECT_BINARY_DIR})
    endforeach()
endif()
