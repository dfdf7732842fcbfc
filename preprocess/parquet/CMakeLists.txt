# The Parquet reader, a module that is loaded only when needed. Arrow comes from the folder of a pyarrow wheel,
# or else from an installed package such as conda-forge's libparquet.
set(DCP_PYARROW_DIR "" CACHE PATH "The pyarrow folder whose Arrow libraries read Parquet")
if(DCP_BUILD_PYTHON AND Python_EXECUTABLE AND NOT DCP_PYARROW_DIR)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import pyarrow; print(pyarrow.__path__[0], end='')"
    OUTPUT_VARIABLE pyarrow ERROR_QUIET)
  file(GLOB has_parquet ${pyarrow}/libparquet.so.*)
  if(has_parquet) # conda-forge's holds no C++ libraries.
    set(DCP_PYARROW_DIR ${pyarrow})
  endif()
endif()

if(DCP_PYARROW_DIR)
  file(GLOB arrow_libraries CONFIGURE_DEPENDS
    ${DCP_PYARROW_DIR}/libparquet.so.* ${DCP_PYARROW_DIR}/libarrow.so.*)
else()
  find_package(Parquet CONFIG QUIET)
  if(Parquet_FOUND)
    set(arrow_libraries Parquet::parquet_shared)
  endif()
endif()
if(NOT arrow_libraries)
  message(WARNING "Apache Arrow was not found, so this build cannot read Parquet")
  return()
endif()

add_library(dcp_parquet MODULE any_columns.cpp parquet_file.cpp string_column.cpp)
target_include_directories(dcp_parquet PRIVATE .. ../include)
if(DCP_PYARROW_DIR)
  target_include_directories(dcp_parquet SYSTEM PRIVATE ${DCP_PYARROW_DIR}/include)
endif()
target_link_libraries(dcp_parquet PRIVATE ${arrow_libraries})
dcp_private_runtime(dcp_parquet dcp_open_parquet_*)
set_target_properties(dcp_parquet PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_dependencies(dcp_preprocess dcp_parquet)
target_link_options(dcp_preprocess INTERFACE $<INSTALL_INTERFACE:LINKER:-rpath,$<INSTALL_PREFIX>/lib>)
