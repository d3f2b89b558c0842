tune_add_folder(test_support USES tune_base PkgConfig::cmocka)
target_compile_definitions(tune_test_support PUBLIC
    SOURCE_DIR="${PROJECT_SOURCE_DIR}" BUILD_DIR="${PROJECT_BINARY_DIR}"
    PTX_CORPUS_DIR="${TUNE_PTX_CORPUS}")
