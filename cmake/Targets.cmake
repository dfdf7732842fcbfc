# The compiler settings that every dcp target shares, and the functions that declare targets.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF) # dcp has no modules, and the scan adds a fifth to the build.
# Most of a file's compile time goes to the standard library's templates. A unity build compiles many files as one,
# which saves much of that time.
option(CMAKE_UNITY_BUILD "Compile each target's files in batches" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 20)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# Modules that are loaded on demand, such as the Parquet reader, are found through the run path.
set(CMAKE_BUILD_RPATH ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_INSTALL_RPATH $ORIGIN/../lib)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE_PROGRAM})
endif()

# Fused multiply-add would change the floating-point results that must equal Megatron's.
add_compile_options(-Wall -Wextra -Wshadow -Wnon-virtual-dtor -ffp-contract=off)
add_link_options(LINKER:--as-needed)
if(DCP_WERROR)
  add_compile_options(-Werror)
endif()
if(DCP_SANITIZE)
  add_compile_options(-fsanitize=${DCP_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${DCP_SANITIZE})
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND DCP_SANITIZE MATCHES "^address")
    # AddressSanitizer then calls its checks instead of inlining them, which is quicker to compile.
    add_compile_options(-fsanitize-address-outline-instrumentation)
    # Python must preload the runtime, and the commands that it starts must then use the same copy.
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
      OUTPUT_VARIABLE asan_runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
    cmake_path(GET asan_runtime PARENT_PATH asan_folder)
    add_link_options(-shared-libsan LINKER:-rpath,${asan_folder})
  endif()
endif()

if(DCP_CHECK_ODR) # Only odr_check reads the intermediate code. Other links use the machine code beside it.
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-flto;-ffat-lto-objects>")
  add_link_options(-fno-lto)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Boost 1.74 REQUIRED CONFIG)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(TBB REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(hwy REQUIRED IMPORTED_TARGET libhwy)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

# dcp_compile_alone(SOURCE...) keeps files out of the unity build. That is for files that configure a library
# through macros, such as those that Highway includes again for each instruction set. Vector code is
# optimized even in the builds for testing, where it would otherwise run a hundred times slower.
function(dcp_compile_alone)
  set_source_files_properties(${ARGN} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS $<$<CONFIG:None>:-O1>)
endfunction()

# dcp_sources(VARIABLE FOLDER...) lists the C++ sources in these folders and below them.
function(dcp_sources variable)
  list(TRANSFORM ARGN APPEND /*.cpp)
  file(GLOB_RECURSE ${variable} CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${ARGN})
  return(PROPAGATE ${variable})
endfunction()

# dcp_batch_by_folder(TARGET) gives each folder a unity batch of its own, if DCP_UNITY_BY_FOLDER asks for it.
function(dcp_batch_by_folder target)
  if(NOT DCP_UNITY_BY_FOLDER)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# dcp_batch_apart(TARGET SOURCE...) keeps these sources out of the unity batches of the target's other files. A
# program that uses only these sources then links none of the others, nor the shared libraries that those need.
function(dcp_batch_apart target)
  if(NOT DCP_UNITY_BY_FOLDER)
    set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
    get_target_property(sources ${target} SOURCES)
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP rest)
  endif()
  set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP apart)
endfunction()

# dcp_library(NAME SOURCES...) declares dcp::NAME. The library sees its own folder, and only the include/ folders of
# the libraries that it links, so including another library's private header does not compile. Headers in
# include/dcp are public. Headers in include/dcp/internal are shared between the libraries, and are not installed.
function(dcp_library name)
  add_library(dcp_${name} STATIC ${ARGN})
  add_library(dcp::${name} ALIAS dcp_${name})
  target_compile_features(dcp_${name} PUBLIC cxx_std_23)
  target_include_directories(dcp_${name}
    PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  dcp_batch_by_folder(dcp_${name})
  set_property(GLOBAL APPEND PROPERTY DCP_LIBRARIES dcp_${name})
endfunction()

# dcp_private_runtime(TARGET [SYMBOL]) links GCC 16's C++ runtime into a program or a module, and exports only
# SYMBOL. Training containers have an older libstdc++, which torch loads first. That one still serves torch,
# oneTBB and Arrow, and neither runtime sees the other's symbols. libgcc_s stays shared, because an exception
# can pass through all of those libraries only if they use one unwinder.
function(dcp_private_runtime target)
  if(DCP_SANITIZE) # The sanitizers intercept the shared runtime's functions.
    return()
  endif()
  set(exports ${CMAKE_CURRENT_BINARY_DIR}/${target}.exports)
  file(GENERATE OUTPUT ${exports} CONTENT "{ $<$<BOOL:${ARGN}>:global: ${ARGN}$<SEMICOLON>> local: *; };\n")
  target_link_options(${target} PRIVATE -static-libstdc++ LINKER:--gc-sections LINKER:--version-script=${exports})
  # The static runtime may bring over 10 MB of debugging information.
  target_link_options(${target} PRIVATE $<$<CONFIG:Release>:LINKER:--strip-debug>)
endfunction()

# dcp_program(NAME SOURCES ... LIBRARIES ... [PRIVATE_HEADERS FOLDER...]) declares a program that is built into bin/.
# Those named dcp-* are the commands, which are installed. Only tests and benchmarks use PRIVATE_HEADERS, which names
# the libraries whose private headers they include.
function(dcp_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;PRIVATE_HEADERS")
  add_executable(${name} ${arg_SOURCES})
  list(TRANSFORM arg_PRIVATE_HEADERS PREPEND ${PROJECT_SOURCE_DIR}/)
  target_include_directories(${name} PRIVATE ${arg_PRIVATE_HEADERS})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
  dcp_private_runtime(${name})
  if(name MATCHES "^dcp-")
    set_property(GLOBAL APPEND PROPERTY DCP_COMMANDS ${name})
    # CMake would otherwise pad the run path with an empty entry, and a command would look for each of its
    # libraries in the working directory first.
    set_target_properties(${name} PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
  endif()
endfunction()
