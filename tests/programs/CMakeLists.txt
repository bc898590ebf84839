# Every .cu file in a folder here, and every sample, is a program that checks itself; see
# run_program.py. The test FOLDER/NAME:compile builds it once, with the flags of its `// flags:`
# comment, and each environment runs that binary as the test FOLDER/NAME:ENVIRONMENT.
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
file(GLOB sources CONFIGURE_DEPENDS */*.cu ${PROJECT_SOURCE_DIR}/samples/*.cu)

# Programs in libraries/ are named after the library that they test.
foreach(library cublas cufft curand cusparse)
  if(NOT library IN_LIST MEKC_DESCRIBED_LIBRARIES)
    list(FILTER sources EXCLUDE REGEX "/libraries/${library}")
  endif()
endforeach()

set(programs)
foreach(source IN LISTS sources)
  string(REGEX REPLACE ".*/([^/]+/[^/]+)\\.cu$" "\\1" program ${source})
  list(APPEND programs ${program})
  set(source_of_${program} ${source})
  cmake_path(GET program PARENT_PATH folder)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})

  file(STRINGS ${source} flags REGEX "^// flags: " LIMIT_COUNT 1)
  string(REPLACE "// flags: " "" flags "${flags}")
  separate_arguments(flags UNIX_COMMAND "${flags}")
  add_test(NAME ${program}:compile COMMAND mekc ${flags} ${source} -o ${program})
  set_tests_properties(${program}:compile PROPERTIES
    FIXTURES_SETUP ${program} LABELS compile ENVIRONMENT "${MEKC_TEST_ENVIRONMENT}")
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})

# add_program_test(PROGRAM NAME OPTION...) runs one program with these options of run_program.py.
function(add_program_test program name)
  add_test(NAME ${program}:${name}
    COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/run_program.py
            ${source_of_${program}} ${CMAKE_CURRENT_BINARY_DIR}/${program} ${ARGN})
  set_tests_properties(${program}:${name} PROPERTIES
    FIXTURES_REQUIRED ${program} LABELS ${name} ENVIRONMENT "${MEKC_TEST_ENVIRONMENT}")
endfunction()

# add_environment(NAME [ONLY regex] [EXCEPT regex] OPTIONS ...) does so for each FOLDER/NAME.
function(add_environment name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "ONLY;EXCEPT" "OPTIONS")
  if(arg_ONLY)
    list(FILTER programs INCLUDE REGEX "${arg_ONLY}")
  endif()
  if(arg_EXCEPT)
    list(FILTER programs EXCLUDE REGEX "${arg_EXCEPT}")
  endif()
  foreach(program IN LISTS programs)
    add_program_test(${program} ${name} ${arg_OPTIONS})
  endforeach()
endfunction()

add_environment(cpu OPTIONS --counts 1 2 4 7 --auto-counts 4)
add_environment(check ONLY "^(regular|irregular|hazards|merging|memory)/|^libraries/(thrust|cub)_"
  OPTIONS --env MEDEBUG=check --counts 4)

# Less memory than most of these need, and for some less than one launch needs.
set(evicting "^(samples|regular|irregular)/|moving_gather|indexed_records")
add_environment(evicting ONLY ${evicting} OPTIONS --env MEMEMORY=1M --counts 1 3 --auto-counts 2)

# Only a trial lets this launch be cut into waves that fit.
add_program_test(memory/assembly evicting --env MEMEMORY=2M --counts 1 3 --auto-counts 2)

# Devices really have separate memories: without copies, the program's own check must fail.
add_program_test(samples/heat notransfers --env MEDEBUG=notransfers)
set_tests_properties(samples/heat:notransfers PROPERTIES
  PASS_REGULAR_EXPRESSION "exit status 1, after this output:\nFAIL: element [0-9]+ is")

foreach(program samples/conjugate_gradient irregular/histogram merging/contests)
  cmake_path(GET program FILENAME name)
  add_test(NAME ${program}:report
    COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/merging/judge_reports.py
            ${name} ${CMAKE_CURRENT_BINARY_DIR}/${program})
  set_tests_properties(${program}:report PROPERTIES
    FIXTURES_REQUIRED ${program} ENVIRONMENT "${MEKC_TEST_ENVIRONMENT}")
endforeach()

# The GPU back end on the stand-in driver. Small pages put many boundaries into every array.
set(MEKC_STAND_IN_SEEDS "" CACHE STRING "Seeds for which to run every setting of the stand-in")
function(add_stand_in_environment topology seed)
  set(island_of_peers 8)
  set(island_of_staged 1)
  add_environment(stand-in-${topology}-${seed}
    ONLY "^(samples|regular|irregular|hazards|merging|memory|soundness|libraries)/"
    OPTIONS --env LD_LIBRARY_PATH=$<TARGET_FILE_DIR:stand_in_driver> --env MEDEVICES=gpu
            --env STAND_IN_GPUS={n} --env STAND_IN_ISLAND=${island_of_${topology}}
            --env STAND_IN_SEED=${seed} --env STAND_IN_PAGE=65536 --counts ${ARGN})
endfunction()
if(MEKC_STAND_IN_SEEDS STREQUAL "")
  add_stand_in_environment(peers 0 1 8)
  add_stand_in_environment(staged 3 2)
endif()
# A further test of cuBLAS is skipped on GPUs while the stand-in lacks one of its functions.
get_property(further_blas_tests DIRECTORY PROPERTY TESTS)
list(FILTER further_blas_tests INCLUDE REGEX "^libraries/cublas_.*:stand-in")
set_property(TEST ${further_blas_tests} PROPERTY SKIP_REGULAR_EXPRESSION "cannot find cublas")
# With such pages, each block of a grid-stride loop touches them all.
add_environment(stand-in-evicting ONLY ${evicting} EXCEPT grid_stride
  OPTIONS --env LD_LIBRARY_PATH=$<TARGET_FILE_DIR:stand_in_driver> --env MEDEVICES=gpu
          --env STAND_IN_GPUS={n} --env STAND_IN_SEED=5 --env STAND_IN_PAGE=65536 --env MEMEMORY=1536K
          --counts 2 --auto-counts 3)
foreach(seed IN LISTS MEKC_STAND_IN_SEEDS)
  add_stand_in_environment(peers ${seed} 1 2 8)
  add_stand_in_environment(staged ${seed} 1 2 8)
endforeach()

# Batch systems often limit a job's addresses.
add_program_test(samples/heat few-addresses --launcher "prlimit --as=8192000000" --counts 1 4 --auto-counts 2)

# On equal GPUs, the launches of a cycle are decided together. With a cap on memory, even small
# programs are planned.
set(equal_gpus LD_LIBRARY_PATH=$<TARGET_FILE_DIR:stand_in_driver> MEDEVICES=gpu STAND_IN_ALIKE=1
  STAND_IN_SEED=3 MEMEMORY=1G)
list(TRANSFORM equal_gpus PREPEND "--env=" OUTPUT_VARIABLE options)
add_environment(stand-in-cycles ONLY "^samples/(heat|conj|nbody)|stencil3d|time_step"
  OPTIONS ${options} --env STAND_IN_GPUS={n} --counts 2 --auto-counts 4)
add_program_test(samples/conjugate_gradient finds-its-cycle ${options} --env STAND_IN_GPUS={n}
  --env MELOGLEVEL=7 --counts 1 --auto-counts 4)
set_tests_properties(samples/conjugate_gradient:finds-its-cycle PROPERTIES
  PASS_REGULAR_EXPRESSION "a cycle of [0-9]+ steps" FAIL_REGULAR_EXPRESSION "FAIL")

add_test(NAME managed/placement:pages
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/managed/test_pages.py
          ${CMAKE_CURRENT_BINARY_DIR}/managed/placement $<TARGET_FILE_DIR:stand_in_driver>)
set_tests_properties(managed/placement:pages PROPERTIES
  FIXTURES_REQUIRED managed/placement ENVIRONMENT "${MEKC_TEST_ENVIRONMENT}")
