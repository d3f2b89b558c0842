tune_add_folder(base USES m Threads::Threads ${CMAKE_DL_LIBS})
