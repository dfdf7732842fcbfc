# Finds Apache Arrow, and declares the modules that use it. Debian has no Arrow, so it comes from the folder of a
# pyarrow wheel, or else from an installed package such as conda-forge's libparquet.

set(DCP_PYARROW_DIR "" CACHE PATH "The pyarrow folder that holds Arrow's C++ libraries")
if(DCP_BUILD_PYTHON AND Python_EXECUTABLE AND NOT DCP_PYARROW_DIR)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import pyarrow; print(pyarrow.__path__[0], end='')"
    OUTPUT_VARIABLE pyarrow ERROR_QUIET)
  file(GLOB has_parquet ${pyarrow}/libparquet.so.*)
  if(has_parquet) # conda-forge's pyarrow holds no C++ libraries.
    set(DCP_PYARROW_DIR ${pyarrow})
  endif()
endif()

if(DCP_PYARROW_DIR)
  file(GLOB DCP_ARROW_LIBRARIES CONFIGURE_DEPENDS
    ${DCP_PYARROW_DIR}/libparquet.so.* ${DCP_PYARROW_DIR}/libarrow.so.*)
else()
  find_package(Parquet CONFIG QUIET)
  if(Parquet_FOUND)
    set(DCP_ARROW_LIBRARIES Parquet::parquet_shared)
  endif()
endif()
if(NOT DCP_ARROW_LIBRARIES)
  message(WARNING "Apache Arrow was not found, so this build cannot read Parquet or open URLs")
endif()

# dcp_arrow_module(NAME SYMBOL SOURCES...) declares lib/libdcp_NAME.so, which exports only SYMBOL. Arrow is large and
# slow to load, so only such modules link it, and dcp loads a module when it is first needed.
function(dcp_arrow_module name symbol)
  add_library(dcp_${name} MODULE ${ARGN})
  if(DCP_PYARROW_DIR)
    target_include_directories(dcp_${name} SYSTEM PRIVATE ${DCP_PYARROW_DIR}/include)
  endif()
  target_link_libraries(dcp_${name} PRIVATE ${DCP_ARROW_LIBRARIES})
  dcp_private_runtime(dcp_${name} ${symbol})
  set_target_properties(dcp_${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  if(SKBUILD AND DCP_PYARROW_DIR) # BundleArrow.cmake puts Arrow beside the module.
    set_target_properties(dcp_${name} PROPERTIES INSTALL_RPATH_USE_LINK_PATH OFF)
  endif()
  install(TARGETS dcp_${name} DESTINATION lib)
endfunction()
