tune_add_folder(postproc USES tune_ir tune_target)
