find_package(simdjson REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
dcp_test(template_test SOURCES ${sources} PRIVATE_HEADERS preprocess LIBRARIES dcp::preprocess simdjson::simdjson)

# tests/peers compares this program's output with Jinja2's.
dcp_program(render_templates SOURCES render_templates.cpp PRIVATE_HEADERS preprocess
  LIBRARIES dcp::preprocess simdjson::simdjson)
set_target_properties(render_templates PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
target_compile_options(render_templates PRIVATE -O0 -fno-lto)
add_dependencies(test_programs render_templates)
