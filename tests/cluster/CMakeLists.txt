find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
find_package(MPI COMPONENTS C)
if(NOT MPI_C_FOUND)
  add_test(NAME cluster/mpi_is_installed COMMAND ${CMAKE_COMMAND} -E false)
  set_tests_properties(cluster/mpi_is_installed PROPERTIES LABELS cluster)
  return()
endif()
set(programs ${PROJECT_BINARY_DIR}/tests/programs)
set(stand_in $<TARGET_FILE_DIR:stand_in_driver>)

# add_cluster_test(NAME FIXTURES COMMAND...)
function(add_cluster_test name fixtures)
  add_test(NAME cluster/${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/confine.sh ${ARGN})
  set_tests_properties(cluster/${name} PROPERTIES LABELS cluster TIMEOUT 300
    FIXTURES_REQUIRED "${fixtures}" ENVIRONMENT "${MEKC_TEST_ENVIRONMENT}")
endfunction()

# add_job_test(PROGRAM NAME LAUNCHER OPTION...) runs a program that tests/programs has compiled.
function(add_job_test program name launcher)
  set(source ${PROJECT_SOURCE_DIR}/tests/programs/${program}.cu)
  if(program MATCHES "^samples/")
    set(source ${PROJECT_SOURCE_DIR}/${program}.cu)
  endif()
  add_cluster_test(${program}:${name} ${program}
    ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tests/programs/run_program.py ${source}
    ${programs}/${program} --launcher ${launcher} --env MEDEVICES=cpu ${ARGN})
endfunction()

file(GLOB sources RELATIVE ${PROJECT_SOURCE_DIR}/tests/programs CONFIGURE_DEPENDS
  ../programs/regular/*.cu ../programs/irregular/*.cu ../programs/hazards/*.cu
  ../programs/merging/*.cu ../programs/memory/*.cu)
list(TRANSFORM sources REPLACE "\\.cu$" "")
foreach(program IN LISTS sources)
  add_job_test(${program} ranks "mpirun -np {n}" --counts 4)
endforeach()
foreach(library IN LISTS MEKC_DESCRIBED_LIBRARIES)
  add_job_test(libraries/${library} ranks "mpirun -np {n}" --counts 3)
endforeach()
foreach(program thrust_sort thrust_scan cub_contracts cub_reductions)
  add_job_test(libraries/${program} ranks "mpirun -np {n}" --counts 4)
endforeach()
add_job_test(irregular/spmv_power check "mpirun -np {n}" --counts 3 --env MEDEBUG=check)
foreach(program irregular/histogram irregular/scatter_perm hazards/streams_and_events)
  add_job_test(${program} stand-in "mpirun -np 2" --counts 4 --env MEDEVICES=gpu,cpu
    --env LD_LIBRARY_PATH=${stand_in} --env STAND_IN_PAGE=65536 --env STAND_IN_GPUS=2)
endforeach()
foreach(program hazards/managed_host_touch hazards/pointer_table hazards/streams_and_events
    hazards/device_symbols api/textures)
  add_job_test(${program} isolated "mpirun -np 2" --counts 1 --env MECLUSTER=isolate)
endforeach()
set(samples samples/nbody samples/heat samples/cholesky)
foreach(program IN LISTS samples)
  add_job_test(${program} tcp "${CMAKE_CURRENT_SOURCE_DIR}/on_machines.sh {n}" --counts 3)
endforeach()

add_executable(own_mpi own_mpi.c)
target_link_libraries(own_mpi PRIVATE MPI::MPI_C mekong cuda_headers)
add_library(cuda_aware_mpi MODULE cuda_aware_mpi.c)
target_include_directories(cuda_aware_mpi SYSTEM PRIVATE ${MPI_C_INCLUDE_DIRS})
add_executable(remote_device remote_device.cpp)
target_link_libraries(remote_device PRIVATE mekong_core)
target_link_options(remote_device PRIVATE LINKER:--export-dynamic-symbol=mekongRegisterModels)
set_target_properties(remote_device PROPERTIES BUILD_RPATH $<TARGET_FILE_DIR:mekong>)
set_target_properties(own_mpi cuda_aware_mpi remote_device PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
foreach(program scenarios routines survivor)
  add_test(NAME cluster/${program}:compile
    COMMAND mekc ${CMAKE_CURRENT_SOURCE_DIR}/${program}.cu -o ${program})
  set_tests_properties(cluster/${program}:compile PROPERTIES
    FIXTURES_SETUP cluster/scenarios ENVIRONMENT "${MEKC_TEST_ENVIRONMENT}")
endforeach()
set(groups Behaviour Placement Traffic Routines Isolation Launchers Failures Survival)
# One environment of conda's cannot hold both families.
if(NOT MEKC_CONDA_TOOLS)
  list(APPEND groups Mpich)
endif()
foreach(group IN LISTS groups)
  string(TOLOWER ${group} name)
  add_cluster_test(${name} "cluster/scenarios;${samples}"
    ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/test_scenarios.py
    ${CMAKE_CURRENT_BINARY_DIR} $<TARGET_FILE:mekong> ${programs}/samples ${stand_in} ${group})
endforeach()

add_unit_test(chunks_test SOURCES chunks_test.cpp LIBRARIES mekong_core)
