# Compiles each kernel source for each architecture, and embeds one fatbin a source in an object.

# GPUs later than these compile the PTX. `make ARCHS=90a` is quicker when working on kernels.
ARCHS ?= 80 90a 100 120 ptx
PORTABLE_SOURCES := pack skinny finish reductions mma

NVCCFLAGS := -std=c++17 $(if $(filter true,$(CI)),-Werror all-warnings)
KERNEL_HEADERS := $(wildcard kernels/*.cuh kernels/*.h) include/tcshim.h
IMAGES := $(KERNELS_FROM)/kernels

gencode = $(if $(filter ptx,$1),-gencode arch=compute_80$(comma)code=compute_80,\
    -gencode arch=compute_$1$(comma)code=sm_$1)
comma := ,

ifeq ($(KERNELS_FROM),$(BUILD))
$(IMAGES)/%.fatbin: kernels/%.cu $(KERNEL_HEADERS) | $(TOOLKIT)
	@mkdir -p $(@D)
	$(NVCC) $(NVCCFLAGS) -fatbin -Xfatbin -compress-all -o $@ $< \
	    $(foreach arch,$(if $(filter wgmma,$*),90a,$(ARCHS)),$(call gencode,$(arch)))

# For the test library: the sm86 family's own code, as machine code for an H100.
$(IMAGES)/%-sm86.fatbin: kernels/%.cu $(KERNEL_HEADERS) | $(TOOLKIT)
	@mkdir -p $(@D)
	$(NVCC) $(NVCCFLAGS) -fatbin -Xfatbin -compress-all -o $@ $< -gencode arch=compute_80,code=sm_90
endif

FATBINS := $(patsubst %,$(IMAGES)/%.fatbin,wgmma $(PORTABLE_SOURCES))
TEST_FATBINS := $(patsubst %,$(IMAGES)/%-sm86.fatbin,$(PORTABLE_SOURCES))

KERNEL_OBJECT := $(BUILD)/kernels/images.o
TEST_KERNEL_OBJECT := $(BUILD)/kernels/images-test.o

$(KERNEL_OBJECT): $(FATBINS)
$(TEST_KERNEL_OBJECT): $(FATBINS) $(TEST_FATBINS)
$(KERNEL_OBJECT) $(TEST_KERNEL_OBJECT): kernels/images.S
	@mkdir -p $(@D)
	$(CC) -Wa,-I$(IMAGES) $(if $(filter %-test.o,$@),-DTCSHIM_TESTING) -c -o $@ $<
