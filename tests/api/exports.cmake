# The header declares, and both libraries export, exactly the functions in exports.txt.
# A name that has been released leaves that file only with a new soname.

file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/exports.txt pinned)

function(expect_pinned what lines)
    list(TRANSFORM lines REPLACE ".*[ *]" "")
    list(SORT lines)
    if(NOT lines STREQUAL pinned)
        message(SEND_ERROR "${what} has: ${lines}\nexports.txt has: ${pinned}")
    endif()
endfunction()

function(expect_exports library table)
    execute_process(COMMAND ${NM} ${table} --defined-only ${library} OUTPUT_VARIABLE symbols
                    COMMAND_ERROR_IS_FATAL ANY)
    string(REGEX MATCHALL "[0-9a-f]+ [A-Za-z] [^\n]+" symbols "${symbols}")
    expect_pinned(${library} "${symbols}")
endfunction()

file(READ ${HEADER} header)
string(REGEX MATCHALL "\nTUNE_API [^(]*" declared "${header}")
expect_pinned(${HEADER} "${declared}")
expect_exports(${SHARED} --dynamic)
expect_exports(${STATIC} --extern-only)
