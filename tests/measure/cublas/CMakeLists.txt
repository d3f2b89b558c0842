file(GLOB nvrtc_library ${TUNE_NVRTC_DIR}/libnvrtc.so.??)
string(REGEX MATCH "[0-9]+$" cuda_major "${nvrtc_library}")
add_library(cublas_stand_in SHARED stand_in.c)
target_link_libraries(cublas_stand_in PRIVATE tune_measure)
set_target_properties(cublas_stand_in PROPERTIES OUTPUT_NAME cublasLt SOVERSION ${cuda_major})

add_executable(measure_test_cublas test_cublas.c)
target_link_libraries(measure_test_cublas PRIVATE tune_device tune_test_support)
target_compile_definitions(measure_test_cublas PRIVATE
    STAND_IN_PATH="$<TARGET_FILE:cublas_stand_in>")
add_dependencies(measure_test_cublas cublas_stand_in tune-worker)
add_test(NAME measure/test_cublas COMMAND measure_test_cublas)
