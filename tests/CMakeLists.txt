find_package(doctest REQUIRED)
find_package(rapidcheck REQUIRED)

add_executable(sim-server sim/sim_server.cpp sim/sim_calls.cpp sim/sim_speech.cpp)
target_link_libraries(sim-server PRIVATE bracket)

add_executable(fast-server sim/fast_server.cpp sim/fast_answers.cpp)
target_link_libraries(fast-server PRIVATE bracket)

add_executable(bare-reader bench/bare_reader.cpp)
target_link_libraries(bare-reader PRIVATE bracket)

add_library(simulation STATIC support/simulation.cpp support/calibration.cpp)
target_include_directories(simulation PUBLIC .)
target_compile_definitions(simulation PUBLIC BRACKET_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_link_libraries(simulation PUBLIC bracket)

add_executable(bench-calibration bench/calibration.cpp)
target_link_libraries(bench-calibration PRIVATE simulation)

add_executable(bench-trends bench/trends.cpp)
target_link_libraries(bench-trends PRIVATE simulation)

# scripts/fuzz links these with libFuzzer. They are compiled here so that they cannot rot.
add_library(fuzz-targets OBJECT fuzz/gguf.cpp fuzz/events.cpp)
target_link_libraries(fuzz-targets PRIVATE bracket)

add_library(test-main STATIC support/main.cpp support/fixtures.cpp)
target_link_libraries(test-main PUBLIC simulation doctest::doctest)

include(doctest)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit-tests ${unit_sources})
target_link_libraries(unit-tests PRIVATE test-main rapidcheck)
doctest_discover_tests(unit-tests TEST_PREFIX "unit: " PROPERTIES LABELS unit TIMEOUT 600)

file(GLOB e2e_sources CONFIGURE_DEPENDS e2e/*.cpp)
add_executable(e2e-tests ${e2e_sources} support/tool.cpp)
target_link_libraries(e2e-tests PRIVATE test-main)
target_compile_definitions(e2e-tests PRIVATE BRACKET_TOOL="$<TARGET_FILE:llama-bracket>"
                                             BRACKET_SIM="$<TARGET_FILE:sim-server>" BRACKET_CXX="${CMAKE_CXX_COMPILER}"
                                             BRACKET_FAST_SIM="$<TARGET_FILE:fast-server>" BRACKET_CALIBRATION="$<TARGET_FILE:bench-calibration>"
                                             BRACKET_SOURCE="${PROJECT_SOURCE_DIR}" BRACKET_BUILD="${PROJECT_BINARY_DIR}")
add_dependencies(e2e-tests llama-bracket bench-calibration sim-server fast-server)
doctest_discover_tests(e2e-tests TEST_PREFIX "e2e: " PROPERTIES LABELS e2e TIMEOUT 600 SKIP_RETURN_CODE 77)

# Optimising test code takes longer than running it.
foreach(target test-main unit-tests e2e-tests)
  target_compile_options(${target} PRIVATE -O0)
endforeach()
