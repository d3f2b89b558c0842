tune_add_folder(codegen USES tune_ir tune_target Threads::Threads ${CMAKE_DL_LIBS})
