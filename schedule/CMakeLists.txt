tune_add_folder(schedule USES tune_workload)
