file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
dcp_test(packing_test SOURCES ${sources} LIBRARIES dcp::packing Threads::Threads)
