find_package(simdjson REQUIRED)
pkg_check_modules(curl REQUIRED libcurl) # Only its headers: it is loaded when a download starts.
pkg_check_modules(highway REQUIRED IMPORTED_TARGET GLOBAL libhwy)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET GLOBAL libpcre2-8)
pkg_check_modules(sentencepiece REQUIRED IMPORTED_TARGET GLOBAL sentencepiece)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(dcp_tokenizer STATIC ${sources})
dcp_compile_alone(bpe/batch_merger.cpp bpe/vocabulary.cpp bpe/word_table.cpp split/byte_finder.cpp split/vector_split.cpp)
target_include_directories(dcp_tokenizer
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/preprocess/include>
  PRIVATE ${PROJECT_SOURCE_DIR} ${curl_INCLUDE_DIRS})
target_link_libraries(dcp_tokenizer
  PUBLIC dcp::format
  PRIVATE Boost::headers nlohmann_json::nlohmann_json PkgConfig::highway PkgConfig::pcre2
          PkgConfig::sentencepiece PkgConfig::xxhash simdjson::simdjson ${CMAKE_DL_LIBS})
target_link_libraries(dcp_preprocess PUBLIC dcp_tokenizer)
