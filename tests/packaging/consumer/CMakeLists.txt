cmake_minimum_required(VERSION 3.13)
project(consumer C)

find_package(berth 0.2 CONFIG REQUIRED)
add_executable(consumer echo.c)
target_link_libraries(consumer berth::berth)

add_executable(consumer-static echo.c)
target_link_libraries(consumer-static berth::berth_static)
