dcp_program(read-batches SOURCES read_batches.cpp LIBRARIES dcp::loader)
