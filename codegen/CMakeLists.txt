tune_add_folder(codegen USES tune_ir tune_target tune_cuda_headers Threads::Threads)
set_source_files_properties(nvrtc.c PROPERTIES COMPILE_DEFINITIONS TUNE_NVRTC_DIR="${TUNE_NVRTC_DIR}")
