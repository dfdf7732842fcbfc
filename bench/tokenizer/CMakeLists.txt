find_package(simdjson REQUIRED)
dcp_program(bench-encode SOURCES encode_main.cpp LIBRARIES dcp_tokenizer fmt::fmt simdjson::simdjson)
