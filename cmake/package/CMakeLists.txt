# What makes the build a package. This folder comes after every other part of the product.

# The target `product` builds all that is installed, and no tests.
add_custom_target(product)
function(add_to_product folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  get_directory_property(subfolders DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(target IN LISTS targets)
    get_target_property(excluded ${target} EXCLUDE_FROM_ALL)
    if(NOT excluded)
      add_dependencies(product ${target})
    endif()
  endforeach()
  foreach(subfolder IN LISTS subfolders)
    add_to_product(${subfolder})
  endforeach()
endfunction()
add_to_product(${PROJECT_SOURCE_DIR})

if(NOT MEKC_BUILD_COMPILER)
  return()
endif()

# stage_template(TEMPLATE FOLDER) fills in TEMPLATE.in.
function(stage_template template folder)
  configure_file(${template}.in ${PROJECT_BINARY_DIR}/${folder}/${template} @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${folder}/${template} DESTINATION ${folder})
endfunction()
stage_template(mekc-config.cmake lib/cmake/mekc)
stage_template(mekong.pc lib/pkgconfig)
stage_template(mekc.1 share/man/man1)

include(CMakePackageConfigHelpers)
set(version_file ${PROJECT_BINARY_DIR}/lib/cmake/mekc/mekc-config-version.cmake)
write_basic_package_version_file(${version_file} COMPATIBILITY SameMinorVersion)
install(FILES ${version_file} DESTINATION lib/cmake/mekc)

install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION share/doc/mekc)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/samples
  DESTINATION share/doc/mekc REGEX "/(run|summarise\\.py|__pycache__)$" EXCLUDE)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "The mekc developers" CACHE STRING "The maintainer of the packages")
set(CPACK_PACKAGE_DESCRIPTION "mekc takes nvcc's arguments, and splits kernels over GPUs, processors and the
ranks of an MPI job. It needs a CUDA toolkit, which this package does not hold.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Programs that mekc runs, and libraries that are loaded only on demand.
set(CPACK_DEBIAN_PACKAGE_DEPENDS
  "clang-${LLVM_VERSION_MAJOR}, lld-${LLVM_VERSION_MAJOR}, llvm-${LLVM_VERSION_MAJOR}, g++")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
  "libomp-${LLVM_VERSION_MAJOR}-dev, libopenblas0, openmpi-bin, python3")
include(CPack)
