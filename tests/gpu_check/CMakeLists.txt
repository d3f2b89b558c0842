# Python cannot load a library that was built with a sanitizer.
find_package(Python3 COMPONENTS Interpreter)
if(Python3_FOUND AND NOT TUNE_SANITIZE)
    add_test(NAME gpu_check/test_gpu_check
             COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_gpu_check.py)
    set_tests_properties(gpu_check/test_gpu_check PROPERTIES ENVIRONMENT
        "TUNE_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/bench/gpu")
endif()
