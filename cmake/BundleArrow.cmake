# Runs at the end of a wheel's installation, and copies Arrow's libraries into the wheel. They come from the pyarrow
# in pip's build environment, which pip then deletes. Each copy gets a name of dcp's own, because a process loads one
# library for each name, and the user's pyarrow may be another release.
#
# The system's libraries stay where they are. scripts/wheel has auditwheel add them for use on other machines.

function(patch file)
  execute_process(COMMAND ${patchelf} ${ARGN} ${file} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

set(lib $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/lib)
file(GLOB modules ${lib}/libdcp_*.so)
file(GET_RUNTIME_DEPENDENCIES MODULES ${modules} DIRECTORIES ${pyarrow} RESOLVED_DEPENDENCIES_VAR libraries
  PRE_INCLUDE_REGEXES "^lib(arrow|parquet)" PRE_EXCLUDE_REGEXES ".")

set(copies)
set(renames)
foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME name)
  file(COPY_FILE ${library} ${lib}/dcp-${name})
  patch(${lib}/dcp-${name} --set-soname dcp-${name})
  list(APPEND copies ${lib}/dcp-${name})
  list(APPEND renames --replace-needed ${name} dcp-${name})
endforeach()
foreach(binary IN LISTS modules copies)
  patch(${binary} ${renames})
endforeach()
