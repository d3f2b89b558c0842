tune_add_folder(target USES tune_ir)
