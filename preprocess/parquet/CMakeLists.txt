# The Parquet reader.
dcp_arrow_module(parquet dcp_open_parquet_* any_columns.cpp parquet_file.cpp string_column.cpp)
target_include_directories(dcp_parquet PRIVATE .. ../include)
add_dependencies(dcp_preprocess dcp_parquet)
target_link_options(dcp_preprocess INTERFACE $<INSTALL_INTERFACE:LINKER:-rpath,$<INSTALL_PREFIX>/lib>)
