target_sources(dcp_preprocess PRIVATE
  builtin_tokenizers.cpp
  tokenizer.cpp)
