dcp_sources(sources .)
dcp_library(find ${sources})
dcp_compile_alone(match/literal_search.cpp)
target_link_libraries(dcp_find PUBLIC dcp::loader dcp::preprocess PRIVATE Boost::headers PkgConfig::hwy)
