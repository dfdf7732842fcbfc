# Copies into a wheel the licence notices of the libraries that it carries, from the packages that they came in.

# The notices of the Python or Debian package that `path` belongs to, if either.
function(find_notices path result)
  set(notices)
  if(path MATCHES "^(.*/(site|dist)-packages/[A-Za-z0-9_]+)")
    file(GLOB_RECURSE notices ${CMAKE_MATCH_1}-*.dist-info/LICEN[CS]E* ${CMAKE_MATCH_1}-*.dist-info/NOTICE*)
  else()
    string(REGEX REPLACE "^/usr/" "*/" pattern ${path}) # dpkg knows some of /usr/lib as /lib.
    execute_process(COMMAND dpkg-query --search ${pattern} OUTPUT_VARIABLE owner ERROR_QUIET)
    if(owner MATCHES "^([^:, ]+)")
      file(GLOB notices /usr/share/doc/${CMAKE_MATCH_1}/copyright)
    endif()
    if(notices) # Debian keeps the texts of common licences apart.
      file(READ ${notices} text)
      string(REGEX MATCHALL "/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]" common "${text}")
      file(GLOB notices ${notices} ${common})
    endif()
  endif()
  set(${result} ${notices} PARENT_SCOPE)
endfunction()

# Fills FOLDER/NAME/ for each NAME=PATH that follows.
function(bundle_notices folder)
  set(missing)
  foreach(entry IN LISTS ARGN)
    string(REGEX MATCH "^([^=]+)=(.*)" matched ${entry})
    set(name ${CMAKE_MATCH_1})
    find_notices(${CMAKE_MATCH_2} notices)
    if(NOT notices)
      list(APPEND missing ${name})
    endif()
    foreach(notice IN LISTS notices)
      cmake_path(GET notice FILENAME file)
      file(MAKE_DIRECTORY ${folder}/${name})
      file(COPY_FILE ${notice} ${folder}/${name}/${file})
    endforeach()
  endforeach()
  if(missing)
    message(WARNING "Before passing this wheel on, add the licence notices of: ${missing}")
  endif()
endfunction()

set(package $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX})

# These are compiled in. The build's cache says where each was found.
cmake_path(REPLACE_FILENAME CMAKE_PARENT_LIST_FILE CMakeCache.txt OUTPUT_VARIABLE cache)
file(STRINGS ${cache} origins REGEX "^(Boost|CLI11|nanobind|nlohmann_json|tomlplusplus)_DIR:")
list(TRANSFORM origins REPLACE "_DIR:[A-Z]+=" "=")
if(pyarrow)
  list(APPEND origins arrow=${pyarrow})
endif()

# auditwheel copies these libraries into the wheel, but not their notices.
file(GLOB commands ${package}/bin/*)
file(GLOB extension ${package}/*.so)
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${commands} MODULES ${extension} RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|gcc_s|m|pthread|rt|stdc\\+\\+)\\.so")
foreach(library IN LISTS libraries)
  cmake_path(GET library STEM name)
  file(REAL_PATH ${library} source)
  list(APPEND origins ${name}=${source})
endforeach()
bundle_notices(${package}/licenses ${origins})
