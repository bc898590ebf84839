# These come first on the include path. One that has the name of a header of Clang's or the
# toolkit's wraps that header.
stage_files(patch_headers ${CMAKE_CURRENT_SOURCE_DIR} include/mekc/patches *.h *.hpp *.cuh)
