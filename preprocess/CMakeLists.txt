dcp_library(preprocess)
target_link_libraries(dcp_preprocess PUBLIC dcp::format PRIVATE fmt::fmt TBB::tbb)
add_subdirectory(tokenizer)
