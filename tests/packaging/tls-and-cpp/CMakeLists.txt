cmake_minimum_required(VERSION 3.13)
project(tls-and-cpp C CXX)

find_package(berth 0.2 CONFIG REQUIRED COMPONENTS tls tls_static)

add_executable(tls-server tls_server.c)
target_link_libraries(tls-server berth::tls)

add_executable(tls-server-static tls_server.c)
target_link_libraries(tls-server-static berth::tls_static)

add_executable(coroutines coroutines.cpp)
target_compile_features(coroutines PRIVATE cxx_std_20)
target_link_libraries(coroutines berth::berth)
