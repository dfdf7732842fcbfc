find_package(simdjson REQUIRED)
pkg_check_modules(curl REQUIRED libcurl) # Only its headers: it is loaded when a download starts.
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(sentencepiece REQUIRED IMPORTED_TARGET sentencepiece)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

dcp_sources(sources chat input pipeline tokenizer)
dcp_library(preprocess ${sources})
dcp_compile_alone(
  input/json/json_string.cpp pipeline/output/narrow.cpp tokenizer/bpe/batch_merger.cpp tokenizer/models/vocabulary.cpp
  tokenizer/cache/recent_words.cpp tokenizer/cache/word_table.cpp
  tokenizer/split/byte_finder.cpp tokenizer/split/vector_split.cpp)
target_include_directories(dcp_preprocess PRIVATE ${curl_INCLUDE_DIRS})
target_link_libraries(dcp_preprocess
  PUBLIC dcp::format
  PRIVATE ${CMAKE_DL_LIBS} Boost::headers nlohmann_json::nlohmann_json PkgConfig::hwy PkgConfig::isal PkgConfig::pcre2
          PkgConfig::sentencepiece PkgConfig::xxhash PkgConfig::zstd simdjson::simdjson TBB::tbb)
if(DCP_ARROW_LIBRARIES)
  add_subdirectory(parquet)
endif()
