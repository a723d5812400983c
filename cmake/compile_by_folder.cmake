# Most of a file's compile time goes on the libraries' headers. So these are precompiled, and the files of one folder
# are compiled as one, for which their private names must differ. -DBRACKET_UNITY=OFF compiles each file by itself.
option(BRACKET_UNITY "Compile the files of each folder as one, with precompiled headers" ON)

# compile_by_folder(TARGET [HEADER TO PRECOMPILE]...)
function(compile_by_folder target)
  if(NOT BRACKET_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  if(ARGN)
    target_precompile_headers(${target} PRIVATE ${ARGN})
  endif()
  get_target_property(files ${target} SOURCES)
  foreach(file ${files})
    cmake_path(ABSOLUTE_PATH file)
    cmake_path(RELATIVE_PATH file BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE name)
    if(name MATCHES "^(src|tests)/(llama/command_line/[^/]+|base/os/sandbox|(checks|flows|llama|data)/[^/]+|[^/]+)/")
      string(REPLACE "/" "_" group ${CMAKE_MATCH_2})
      set_source_files_properties(${file} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()

set(library_headers <algorithm> <any> <chrono> <filesystem> <functional> <map> <optional> <random> <ranges> <set>
                    <fmt/format.h> <nlohmann/json.hpp>)
