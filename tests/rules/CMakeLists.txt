tune_add_tests(USES tune_harness tune_search)
add_test(NAME rules/ladder COMMAND bench_ladder)
