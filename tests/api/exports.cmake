# The library exports the functions that its header declares, and nothing else.

file(READ ${HEADER} header)
string(REGEX MATCHALL "\nTUNE_API [^(]*" declared "${header}")
list(TRANSFORM declared REPLACE ".*[ *]" "")
list(SORT declared)

execute_process(COMMAND ${NM} --dynamic --defined-only ${LIBRARY} OUTPUT_VARIABLE symbols
                COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^\n]+" exported "${symbols}")
list(TRANSFORM exported REPLACE ".* " "")
list(SORT exported)

if(NOT exported STREQUAL declared)
    message(FATAL_ERROR "exported: ${exported}\ndeclared: ${declared}")
endif()
