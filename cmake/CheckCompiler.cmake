# Both dcp's build and its installed package need GCC 16's standard library.

# Sets `problem` to a message for the user, or to nothing if the C++ compiler is new enough.
function(dcp_check_compiler problem)
  unset(CMAKE_CXX_STANDARD) # An old compiler may not know C++23 at all.
  try_compile(is_new_enough SOURCE_FROM_CONTENT check_compiler.cpp [[
    #include <cstddef>
    #if _GLIBCXX_RELEASE < 16 || (defined(__clang__) ? __clang_major__ < 22 : __GNUC__ < 16)
    #error The compiler or its standard library is too old.
    #endif
    int main() {}
  ]] NO_CACHE)
  set(text "")
  if(NOT is_new_enough)
    string(CONCAT text "dcp needs GCC 16 or later (or Clang 22 with GCC 16's standard library), but "
      "${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. Name a newer compiler in CXX, "
      "and configure again in an empty build folder. To get one without root, run "
      "`micromamba create -f environment.yml` in dcp's source folder, and activate the environment `dcp`.")
  endif()
  set(${problem} "${text}" PARENT_SCOPE)
endfunction()
