file(GLOB sources CONFIGURE_DEPENDS *.cpp)
dcp_program(dcp-plan SOURCES ${sources} LIBRARIES dcp_tools_training)
