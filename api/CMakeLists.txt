# The program links tune_api, and so reaches the folders behind it. libtune exports only <tune.h>.
tune_add_folder(api USES tune_search)

get_target_property(sources tune_api SOURCES)
add_library(tune_library SHARED ${sources})
add_library(tune::tune ALIAS tune_library)
target_include_directories(tune_library INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(tune_library PRIVATE tune_search)
target_link_options(tune_library PRIVATE LINKER:--no-undefined)
set_target_properties(tune_library PROPERTIES
    OUTPUT_NAME tune VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(tune_library tune-worker)
