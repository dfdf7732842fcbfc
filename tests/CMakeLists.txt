find_package(GTest REQUIRED)
include(GoogleTest)

add_custom_target(test_programs) # All that ctest runs.

include_directories(.)

# dcp_test(NAME [LABEL label] [PREFIX prefix] ...) declares a GoogleTest program. The rest goes to dcp_program.
function(dcp_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "LABEL;PREFIX" "")
  dcp_program(${name} ${arg_UNPARSED_ARGUMENTS})
  dcp_batch_by_folder(${name})
  add_dependencies(test_programs ${name})
  if(NOT arg_LABEL)
    set(arg_LABEL cpu)
  endif()
  target_link_libraries(${name} PRIVATE GTest::gmock GTest::gtest_main)
  # Tests spend their time in the libraries, and compile twice as fast unoptimized.
  target_compile_options(${name} PRIVATE -O0 -fno-lto)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 TEST_PREFIX "${arg_PREFIX}"
                       PROPERTIES LABELS ${arg_LABEL})
endfunction()

add_subdirectory(base)
add_subdirectory(format)
add_subdirectory(tokenizer)
add_subdirectory(preprocess)
add_subdirectory(template)
add_subdirectory(loader)
add_subdirectory(packing)
add_subdirectory(find)
add_subdirectory(config)
add_subdirectory(fuzz)
if(DCP_BUILD_GPU)
  add_subdirectory(gpu)
endif()
