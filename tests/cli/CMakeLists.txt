tune_add_tests(USES PkgConfig::jansson)
add_dependencies(cli_fixtures tune)
