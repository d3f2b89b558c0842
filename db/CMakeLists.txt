tune_add_folder(db USES tune_base SQLite::SQLite3 PkgConfig::jansson)
