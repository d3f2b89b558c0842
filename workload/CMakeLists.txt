tune_add_folder(workload USES tune_ir tune_target PkgConfig::jansson)
