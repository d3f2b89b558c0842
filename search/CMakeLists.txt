tune_add_folder(search USES tune_workload tune_schedule
                tune_postproc tune_measure tune_db)
target_compile_definitions(tune_search PUBLIC TUNE_VERSION="${PROJECT_VERSION}")
