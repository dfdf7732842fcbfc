# A user's project, which scripts/test-packages builds against the installed package.
cmake_minimum_required(VERSION 4.4)
project(dcp_user LANGUAGES CXX)

find_package(dcp 0.1 REQUIRED)

add_executable(read-batches read_batches.cpp)
target_link_libraries(read-batches PRIVATE dcp::loader)

add_executable(link-packing read_batches.cpp)
target_link_libraries(link-packing PRIVATE dcp::packing)

if(TARGET dcp::gpu)
  add_executable(link-gpu read_batches.cpp)
  target_link_libraries(link-gpu PRIVATE dcp::loader -Wl,--whole-archive dcp::gpu -Wl,--no-whole-archive)
endif()

# Linking all of the preprocessor shows that the package finds everything that it needs.
add_executable(link-preprocess read_batches.cpp)
target_link_libraries(link-preprocess PRIVATE
  dcp::loader -Wl,--whole-archive dcp::preprocess -Wl,--no-whole-archive)

add_executable(count-hits count_hits.cpp)
target_link_libraries(count-hits PRIVATE dcp::find)
