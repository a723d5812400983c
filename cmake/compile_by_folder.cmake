# Most of a file's compile time goes on the libraries' headers, so the files of one folder are compiled as one.
# Their private names must therefore differ. -DBRACKET_UNITY=OFF compiles each file by itself.
option(BRACKET_UNITY "Compile the files of each folder as one" ON)

function(compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${BRACKET_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(files ${target} SOURCES)
  foreach(file ${files})
    cmake_path(ABSOLUTE_PATH file)
    cmake_path(RELATIVE_PATH file BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE name)
    if(name MATCHES "^(src|tests)/(checks/[^/]+|[^/]+)/")
      string(REPLACE "/" "_" group ${CMAKE_MATCH_2})
      set_source_files_properties(${file} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()
