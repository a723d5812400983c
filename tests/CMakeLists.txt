find_package(doctest REQUIRED)
find_package(rapidcheck REQUIRED)

add_executable(sim-server sim/sim_server.cpp)
target_link_libraries(sim-server PRIVATE bracket)

add_library(simulation STATIC support/simulation.cpp support/calibration.cpp)
target_include_directories(simulation PUBLIC .)
target_compile_definitions(simulation PUBLIC BRACKET_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_link_libraries(simulation PUBLIC bracket)

add_executable(bench-calibration bench/calibration.cpp)
target_link_libraries(bench-calibration PRIVATE simulation)
