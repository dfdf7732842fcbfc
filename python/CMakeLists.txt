# The dcp_data package. In a build folder it is importable with PYTHONPATH=build/python.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind 3.1 CONFIG REQUIRED)

# nanobind's own sources are not held to our warnings.
get_directory_property(warnings COMPILE_OPTIONS)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "")
dcp_sources(sources bindings)
nanobind_add_module(dcp_python STABLE_ABI NB_SUPPRESS_WARNINGS NOMINSIZE NB_DOMAIN dcp ${sources})
dcp_batch_by_folder(dcp_python)
target_include_directories(dcp_python PRIVATE .)
target_compile_options(dcp_python PRIVATE ${warnings})
target_link_libraries(dcp_python PRIVATE dcp::config)
if(DCP_BUILD_GPU)
  target_link_libraries(dcp_python PRIVATE dcp::gpu)
  set_property(SOURCE bindings/loader/cuda.cpp PROPERTY COMPILE_DEFINITIONS
               DCP_HAS_CUDA $<$<BOOL:${DCP_NCCL_INCLUDE_DIR}>:DCP_HAS_NCCL>)
endif()
dcp_private_runtime(dcp_python PyInit__core)
target_link_options(dcp_python PRIVATE LINKER:--wrap=__gxx_personality_v0) # See bindings/gil.cpp.
target_compile_definitions(dcp_python PRIVATE DCP_VERSION="${PROJECT_VERSION}")
set(package ${CMAKE_CURRENT_BINARY_DIR}/dcp_data)
set_target_properties(dcp_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})

if(SKBUILD)
  set_target_properties(dcp_python PROPERTIES INSTALL_RPATH $ORIGIN/lib)
  install(TARGETS dcp_python DESTINATION .)
else()
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/dcp_data)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${source} dcp_data/*.py dcp_data/*.pyi dcp_data/py.typed)
  foreach(file IN LISTS files)
    cmake_path(GET file PARENT_PATH folder)
    file(MAKE_DIRECTORY ${package}/${folder})
    file(CREATE_LINK ${source}/${file} ${package}/${file} SYMBOLIC)
  endforeach()
endif()
