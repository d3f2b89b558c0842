# One program for each C file.
file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source ${sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(bench_${name} ${source})
    target_link_libraries(bench_${name} PRIVATE tune_search)
    set_target_properties(bench_${name} PROPERTIES OUTPUT_NAME ${name})
endforeach()
add_subdirectory(replay)
