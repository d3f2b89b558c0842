tune_add_tests(USES tune_search)
target_link_options(search_test_learning PRIVATE
                    LINKER:--wrap=pool_submit,--wrap=pool_wait,--wrap=pool_has_finished)
