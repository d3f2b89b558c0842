# The program links tune_api, and so reaches the folders behind it. Both forms of libtune show
# only <tune.h>.
tune_add_folder(api USES tune_search)

add_library(tune_library SHARED $<TARGET_OBJECTS:tune_api>)
target_link_libraries(tune_library PRIVATE tune_search)
target_link_options(tune_library PRIVATE LINKER:--no-undefined)
set_target_properties(tune_library PROPERTIES
    EXPORT_NAME tune VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

# The static library is one object whose hidden symbols are local, so none clashes with a caller's.
get_property(folders GLOBAL PROPERTY TUNE_FOLDERS)
list(TRANSFORM folders REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
add_custom_command(OUTPUT tune.o
    COMMAND ${CMAKE_LINKER} -r -o tune.o $<TARGET_OBJECTS:tune_api>
            --start-group ${archives} --end-group
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden tune.o
    DEPENDS ${folders} COMMAND_EXPAND_LISTS VERBATIM)
add_library(tune_static STATIC ${CMAKE_CURRENT_BINARY_DIR}/tune.o)
target_link_libraries(tune_static INTERFACE ${TUNE_SYSTEM_LIBRARIES})
target_link_options(tune_static INTERFACE $<BUILD_INTERFACE:LINKER:-rpath,${PROJECT_BINARY_DIR}>)
set_target_properties(tune_static PROPERTIES EXPORT_NAME static)

foreach(library tune_library tune_static)
    target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
    set_target_properties(${library} PROPERTIES OUTPUT_NAME tune LINKER_LANGUAGE C
        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
    add_dependencies(${library} tune-worker)
endforeach()
add_library(tune::tune ALIAS tune_library)
add_library(tune::static ALIAS tune_static)
