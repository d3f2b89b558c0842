tune_add_folder(workload USES tune_ir tune_target PkgConfig::jansson)

# Each file of builtin/ becomes a row of the table in load.c.
file(GLOB builtins CONFIGURE_DEPENDS builtin/*.workload)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${builtins})
set(rows "")
foreach(path ${builtins})
    get_filename_component(name ${path} NAME_WE)
    file(READ ${path} hex HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" escaped ${hex})
    string(APPEND rows "{\"${name}\", \"${escaped}\"},\n")
endforeach()
file(CONFIGURE OUTPUT builtins.inc CONTENT "${rows}" @ONLY)
target_include_directories(tune_workload PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
