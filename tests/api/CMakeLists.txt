tune_add_tests(USES tune_library)

add_test(NAME api/exports
         COMMAND ${CMAKE_COMMAND} -D NM=${CMAKE_NM} -D LIBRARY=$<TARGET_FILE:tune_library>
                 -D HEADER=${PROJECT_SOURCE_DIR}/include/tune.h
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/exports.cmake)
