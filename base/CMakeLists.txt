dcp_sources(sources memory storage text threads)
dcp_library(base ${sources})
target_link_libraries(dcp_base
  PRIVATE Boost::headers PkgConfig::isal PkgConfig::xxhash TBB::tbb Threads::Threads ZLIB::ZLIB ${CMAKE_DL_LIBS})
set(format_instance ${CMAKE_CURRENT_SOURCE_DIR}/include/dcp/internal/format_instance.h)
target_compile_options(dcp_base PUBLIC
  "$<BUILD_INTERFACE:$<$<COMPILE_LANGUAGE:CXX>:SHELL:-include \"${format_instance}\">>")
# std::format converts 16-bit floats with routines that an older libgcc_s lacks. The static libgcc has them, and
# has no unwinder to clash with the shared one.
target_link_libraries(dcp_base PRIVATE gcc)

if(DCP_ARROW_LIBRARIES)
  add_subdirectory(object_clients)
endif()
