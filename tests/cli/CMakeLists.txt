tune_add_tests(USES tune_db PkgConfig::jansson)
add_dependencies(cli_fixtures tune)
add_dependencies(cli_test_learning bench_spaces)
