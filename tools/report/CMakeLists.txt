stage_files(report_command ${CMAKE_CURRENT_SOURCE_DIR} bin mekc-report)
stage_files(report_parts ${CMAKE_CURRENT_SOURCE_DIR} share/mekc *.py *.css)
add_dependencies(report_command report_parts)
