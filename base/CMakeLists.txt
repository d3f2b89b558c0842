tune_add_folder(base USES m)
