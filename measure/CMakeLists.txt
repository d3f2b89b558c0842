tune_add_folder(measure USES tune_codegen tune_cuda_headers Threads::Threads)
target_compile_definitions(tune_measure PRIVATE TUNE_BUILD_DIR="${PROJECT_BINARY_DIR}")
