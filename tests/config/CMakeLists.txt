dcp_sources(sources .)
dcp_test(config_test SOURCES ${sources} LIBRARIES dcp::config)

# The reference of options and Python's keyword types must say what the table says.
add_test(NAME GeneratedOptionFilesAreCurrent COMMAND generate-options --check ${PROJECT_SOURCE_DIR})
set_tests_properties(GeneratedOptionFilesAreCurrent PROPERTIES LABELS cpu)
add_dependencies(test_programs generate-options)
