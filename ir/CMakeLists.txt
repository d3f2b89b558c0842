tune_add_folder(ir USES tune_base)
