stage_headers(mekong_headers ${CMAKE_CURRENT_SOURCE_DIR}/include include)
add_subdirectory(cpu_image)
