tune_add_folder(suite USES tune_workload PkgConfig::jansson)
