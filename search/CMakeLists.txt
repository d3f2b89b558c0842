tune_add_folder(search USES tune_base tune_ir tune_target $<TARGET_NAME_IF_EXISTS:tune_schedule>
                $<TARGET_NAME_IF_EXISTS:tune_postproc> $<TARGET_NAME_IF_EXISTS:tune_measure>
                $<TARGET_NAME_IF_EXISTS:tune_db>)
