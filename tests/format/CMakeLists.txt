file(GLOB sources CONFIGURE_DEPENDS *.cpp)
dcp_test(format_test SOURCES ${sources} LIBRARIES dcp::format Threads::Threads)
