tune_add_folder(replay USES tune_search)
