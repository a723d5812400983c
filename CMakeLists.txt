cmake_minimum_required(VERSION 3.22)
project(llama-bracket VERSION 0.4.0 LANGUAGES CXX)

option(BRACKET_TESTS "Build the tests and benchmarks" ON)
option(BRACKET_WERROR "Treat warnings as errors" OFF)
option(BRACKET_STATIC "Link everything into one file, as scripts/package does" OFF)
option(BRACKET_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

# Structs have default member values, and are often given only their first few.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict)  # GCC bug 105329: false alarms on std::string's operator+
endif()
if(BRACKET_WERROR)
  add_compile_options(-Werror)
endif()
if(BRACKET_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

include(cmake/libraries.cmake)
include(cmake/compile_by_folder.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER sources EXCLUDE REGEX "/src/cli/main.cpp$")

file(GLOB shipped_files CONFIGURE_DEPENDS scenarios/*.json probes/*.yaml src/checks/*/texts/*
     src/llama/gguf/templates/*.jinja)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${shipped_files})
foreach(file ${shipped_files})
  cmake_path(GET file STEM name)
  cmake_path(GET file PARENT_PATH folder)
  cmake_path(GET folder FILENAME kind)
  file(READ ${file} text)
  string(APPEND shipped_${kind} "{\"${name}\", R\"shipped(${text})shipped\"},")
endforeach()
configure_file(cmake/shipped.cpp.in shipped.cpp @ONLY)

add_library(bracket STATIC ${sources} ${CMAKE_CURRENT_BINARY_DIR}/shipped.cpp)
target_include_directories(bracket PUBLIC src)
target_include_directories(bracket SYSTEM PRIVATE ${BOOST_MATH_INCLUDE} ${VALIJSON_INCLUDE} ${STB_INCLUDE})
# Without the second, a bad schema aborts the program.
target_compile_definitions(bracket PUBLIC BRACKET_VERSION="${PROJECT_VERSION}" PRIVATE VALIJSON_USE_EXCEPTIONS=1)
target_link_libraries(bracket PUBLIC libraries PRIVATE CLI11::CLI11)

compile_by_folder(bracket ${library_headers})

add_executable(llama-bracket src/cli/main.cpp)
target_link_libraries(llama-bracket PRIVATE bracket)
if(BRACKET_STATIC)
  target_compile_definitions(llama-bracket PRIVATE BRACKET_STATIC)
  target_link_options(llama-bracket PRIVATE -static)
endif()
include(cmake/package.cmake)

if(BRACKET_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
