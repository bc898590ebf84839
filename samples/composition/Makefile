# An ordinary CUDA Makefile. Build with `make NVCC=mekc`, here or, with -f, in any other folder.
NVCC ?= nvcc
NVCCFLAGS ?= -O2
VPATH := $(dir $(MAKEFILE_LIST))

composition: main.cpp libblur.a libsharpen.so filters.h ../sample.h
	$(NVCC) $(NVCCFLAGS) $< -L. -lblur -lsharpen -Xlinker -rpath,$(CURDIR) -o $@

libblur.a: blur.cu filters.h
	$(NVCC) $(NVCCFLAGS) -lib $< -o $@

libsharpen.so: sharpen.cu filters.h
	$(NVCC) $(NVCCFLAGS) -shared -Xcompiler -fPIC $< -o $@
