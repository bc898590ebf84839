add_library(mekc_cpugen STATIC cpugen.cpp)
target_link_libraries(mekc_cpugen PUBLIC llvm_library)
