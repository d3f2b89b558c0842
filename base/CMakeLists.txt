tune_add_folder(base USES m ${CMAKE_DL_LIBS})
