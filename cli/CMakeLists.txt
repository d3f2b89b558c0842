file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(tune ${sources})
target_link_libraries(tune PRIVATE tune_api tune_replay tune_suite PkgConfig::jansson)
set_target_properties(tune PROPERTIES EXPORT_NAME program RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(tune tune-worker)
add_executable(tune::program ALIAS tune)

# The report's style sheet, as the bytes of an array.
file(READ report/style.css style HEX)
string(REGEX REPLACE "(..)" "0x\\1," style "${style}")
file(CONFIGURE OUTPUT report_style.inc CONTENT "${style}\n")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/style.css)
target_include_directories(tune PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
