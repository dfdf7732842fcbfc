# The target odr_check links the libraries and the Python module together, with link-time optimization. That fails
# where two of them define one name in different ways, which an ordinary link lets pass.

function(dcp_collect_libraries directory)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type MATCHES "^(STATIC|OBJECT)_LIBRARY$" OR target STREQUAL "dcp_python")
      list(APPEND libraries ${target})
    endif()
  endforeach()
  get_directory_property(children DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    dcp_collect_libraries(${child})
  endforeach()
  return(PROPAGATE libraries)
endfunction()

block()
  set(libraries "")
  dcp_collect_libraries(${PROJECT_SOURCE_DIR})
  list(TRANSFORM libraries REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  # A relocatable link compares the definitions and generates no code, so it takes only seconds.
  add_custom_target(odr_check ALL
    COMMAND ${CMAKE_CXX_COMPILER} -r -flto -flinker-output=rel -Werror=odr -Werror=lto-type-mismatch -o odr_check.o
            "$<FILTER:${objects},INCLUDE,\\.c(pp|xx)\\.o$>"
    COMMENT "Checking the one-definition rule" COMMAND_EXPAND_LISTS VERBATIM)
  add_dependencies(odr_check ${libraries})
endblock()
