find_package(doctest REQUIRED)
find_package(rapidcheck REQUIRED)
include(doctest)

add_executable(sim-server sim/sim_server.cpp sim/sim_calls.cpp sim/sim_numbers.cpp sim/sim_speech.cpp)
add_executable(fast-server sim/fast_server.cpp sim/fast_answers.cpp)
add_executable(bare-reader bench/bare_reader.cpp)
add_executable(bench-unpack bench/unpack.cpp)

# The example of docs/code.md is compiled and tested as it stands there.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/code.md)
file(READ ${PROJECT_SOURCE_DIR}/docs/code.md page)
string(REGEX REPLACE ".*```cpp\n(.*)\n```.*" "\\1" example "${page}")
string(REPLACE "brevity_check" "documented_check" example "${example}")
file(CONFIGURE OUTPUT documented_check.cpp CONTENT "@example@\n" @ONLY)
add_executable(toy-bracket harness/toy_bracket.cpp ${CMAKE_CURRENT_BINARY_DIR}/documented_check.cpp)

# scripts/fuzz links these with libFuzzer. They are compiled here so that they cannot rot.
add_library(fuzz-targets OBJECT fuzz/gguf.cpp fuzz/events.cpp)
foreach(target sim-server fast-server bare-reader bench-unpack toy-bracket fuzz-targets)
  target_link_libraries(${target} PRIVATE bracket)
endforeach()

add_library(simulation STATIC support/simulation.cpp support/calibration.cpp)
target_include_directories(simulation PUBLIC .)
target_compile_definitions(simulation PUBLIC BRACKET_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_link_libraries(simulation PUBLIC bracket)

add_executable(bench-calibration bench/calibration.cpp)
target_link_libraries(bench-calibration PRIVATE simulation)

add_executable(bench-trends bench/trends.cpp)
target_link_libraries(bench-trends PRIVATE simulation)

add_library(test-main STATIC support/main.cpp support/fixtures.cpp)
target_link_libraries(test-main PUBLIC simulation doctest::doctest)

# Tests lie as the source does. test_*.cpp call the code, and e2e_*.cpp run the program.
file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.cpp)
add_executable(unit-tests ${unit_sources})
target_link_libraries(unit-tests PRIVATE test-main rapidcheck)

file(GLOB_RECURSE e2e_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} e2e_*.cpp)
add_executable(e2e-tests ${e2e_sources} support/tool.cpp)
target_link_libraries(e2e-tests PRIVATE test-main)
target_compile_definitions(
  e2e-tests
  PRIVATE BRACKET_TOOL="$<TARGET_FILE:llama-bracket>" BRACKET_TOY="$<TARGET_FILE:toy-bracket>"
          BRACKET_SIM="$<TARGET_FILE:sim-server>" BRACKET_FAST_SIM="$<TARGET_FILE:fast-server>"
          BRACKET_CALIBRATION="$<TARGET_FILE:bench-calibration>" BRACKET_CXX="${CMAKE_CXX_COMPILER}"
          BRACKET_SOURCE="${PROJECT_SOURCE_DIR}" BRACKET_BUILD="${PROJECT_BINARY_DIR}")
add_dependencies(e2e-tests llama-bracket toy-bracket sim-server fast-server bench-calibration)

# A test's name begins with its folder and its kind, as in "checks/cache e2e: ...".
foreach(kind unit e2e)
  foreach(file ${${kind}_sources})
    cmake_path(GET file PARENT_PATH folder)
    doctest_discover_tests(${kind}-tests TEST_SPEC "*" "--source-file=*/tests/${file}" TEST_PREFIX "${folder} ${kind}: "
                           PROPERTIES LABELS ${kind} TIMEOUT 600 SKIP_RETURN_CODE 77)
  endforeach()
endforeach()

# Optimising test code takes longer than running it.
foreach(target test-main unit-tests e2e-tests toy-bracket sim-server)
  target_compile_options(${target} PRIVATE -O0)
endforeach()

foreach(target simulation sim-server fast-server)
  compile_by_folder(${target})
endforeach()
compile_by_folder(unit-tests ${library_headers} <doctest/doctest.h> <rapidcheck.h>)
compile_by_folder(e2e-tests support/tool.hpp)
add_library(slow-decode MODULE bench/slow_decode.cpp)
