# Compiles each kernel source once for each target, joins those of one image into a fatbin, and
# embeds the fatbins in an object.

# The targets that this nvcc knows. "ptx" serves GPUs newer than all of them. `make ARCHS=90a` is
# quicker when working on an H100.
NVCC_RELEASE := $(or $(shell $(NVCC) --version 2>/dev/null | \
    awk -F'[ ,.]+' '/release/ {print 100 * $$5 + $$6}'),1300)
from_release = $(if $(shell [ $(NVCC_RELEASE) -ge $1 ] && echo yes),$2,$3)
ARCHS ?= 75 80 ptx $(call from_release,1200,90a) $(call from_release,1204,89) \
    $(call from_release,1208,100 120) $(call from_release,1209,120f) $(call from_release,1300,110,70)
ARCHS := $(ARCHS)

NVCCFLAGS := -std=c++17 -Wno-deprecated-gpu-targets $(if $(filter true,$(CI)),-Werror all-warnings)
KERNEL_HEADERS := $(wildcard kernels/*.cuh kernels/*.h) include/tcshim.h
IMAGES := $(KERNELS_FROM)/kernels
FATBINARY = $(dir $(NVCC))fatbinary
comma := ,

# A target is an architecture, "ptx", or one like 75on90: the code of sm_75, built to run on sm_90.
virtual = $(firstword $(subst on, ,$(1:ptx=80)))
real = $(lastword $(subst on, ,$(1:ptx=80)))
kind = $(if $(filter ptx,$1),ptx,elf)
part = $(IMAGES)/$1.$2.$(if $(filter ptx,$2),ptx,cubin)

# $(call image,NAME,SOURCE,TARGETS,FLAGS)
define image
$(IMAGES)/$1.fatbin: $(foreach target,$3,$(call part,$1,$(target)))
	@mkdir -p $$(@D)
	$(if $3,$(FATBINARY) --64 --compress-all --create=$$@ $(foreach target,$3,\
	    --image3=kind=$(call kind,$(target))$(comma)sm=$(call real,$(target))$(comma)file=$(call part,$1,$(target))),: >$$@)
$(foreach target,$3,$(eval $(call compile,$1,$2,$(target),$4)))
endef

define compile
$(call part,$1,$3): kernels/$2.cu $(KERNEL_HEADERS) | $(TOOLKIT)
	@mkdir -p $$(@D)
	$(NVCC) $(NVCCFLAGS) $4 -o $$@ $$< $(if $(filter ptx,$3),-ptx -arch=compute_80,\
	    -cubin -gencode arch=compute_$(call virtual,$3)$(comma)code=sm_$(call real,$3))
endef

define_image = $(if $(filter $(BUILD),$(KERNELS_FROM)),$(eval $(call image,$1,$2,$(strip $3),$4)))
real_image = $(eval REAL_IMAGES += $1)$(call define_image,$1,$2,$(filter $3,$(ARCHS)),$4)
test_image = $(eval TEST_IMAGES += $1)$(call define_image,$1,$2,$(if $(filter 90a,$(ARCHS)),$3),$4 -DTCSHIM_TESTING)

COMMON_SOURCES := pack skinny finish reductions
COMMON_TARGETS := 70 75 80 90a 100 110 120 ptx

$(call real_image,wgmma,wgmma,90a)
$(foreach source,$(filter-out skinny,$(COMMON_SOURCES)),$(call real_image,$(source),$(source),$(COMMON_TARGETS)))
$(call real_image,skinny,skinny,$(filter-out 70,$(COMMON_TARGETS)))
$(call real_image,mma_sm70,mma,70,-DKERNEL_FAMILY=FAMILY_SM70)
$(call real_image,mma_sm75,mma,75,-DKERNEL_FAMILY=FAMILY_SM75)
$(call real_image,mma_sm86,mma,80,-DKERNEL_FAMILY=FAMILY_SM86)
$(call real_image,mma_sm89,mma,89,-DKERNEL_FAMILY=FAMILY_SM89)
$(call real_image,mma_sm120,mma,120f,-DKERNEL_FAMILY=FAMILY_SM120)
$(call real_image,mma_portable,mma,100 110 120 ptx,-DKERNEL_FAMILY=FAMILY_PORTABLE)

$(foreach arch,75 80,$(foreach source,$(COMMON_SOURCES),$(call test_image,test$(arch)_$(source),$(source),$(arch)on90)))
$(call test_image,test_mma_sm70,mma,75on90,-DKERNEL_FAMILY=FAMILY_SM70)
$(call test_image,test_mma_sm75,mma,75on90,-DKERNEL_FAMILY=FAMILY_SM75)
$(call test_image,test_mma_sm86,mma,80on90,-DKERNEL_FAMILY=FAMILY_SM86)
$(call test_image,test_mma_sm89,mma,$(call from_release,1204,89on90),-DKERNEL_FAMILY=FAMILY_SM89)
$(call test_image,test_mma_sm120,mma,80on90,-DKERNEL_FAMILY=FAMILY_SM120)
$(call test_image,test_mma_portable,mma,80on90,-DKERNEL_FAMILY=FAMILY_PORTABLE)

KERNEL_OBJECT := $(BUILD)/kernels/images.o
TEST_KERNEL_OBJECT := $(BUILD)/kernels/images-test.o

$(KERNEL_OBJECT): $(REAL_IMAGES:%=$(IMAGES)/%.fatbin)
$(TEST_KERNEL_OBJECT): $(patsubst %,$(IMAGES)/%.fatbin,$(REAL_IMAGES) $(TEST_IMAGES))
$(KERNEL_OBJECT) $(TEST_KERNEL_OBJECT): kernels/images.S
	@mkdir -p $(@D)
	$(CC) -Wa,-I$(IMAGES) -DIMAGE_NAMES='$(basename $(notdir $(filter %.fatbin,$^)))' -c -o $@ $<
