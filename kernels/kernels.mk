# Compiles each kernel source once for each target, joins those of one image into a fatbin, and
# embeds the fatbins in an object.

# ---- Targets, under the first CUDA release that can build them. "ptx" is for unknown GPUs. ----

RELEASES := 11.2 12.4 12.8 12.9 13.0
TARGETS_11.2 := 70 75 80 ptx
TARGETS_12.4 := 89 90a
TARGETS_12.8 := 100 120
TARGETS_12.9 := 120f
TARGETS_13.0 := 110
ALL_TARGETS := $(foreach release,$(RELEASES),$(TARGETS_$(release)))

NVCC_RELEASE := $(if $(TOOLKIT),13.0,$(shell $(NVCC) --version | sed -n 's/.*release \([0-9.]*\).*/\1/p'))
since = $(if $(filter $1,$(firstword $(sort $1 $(or $(NVCC_RELEASE),0)))),$2)
KNOWN_TARGETS := $(filter-out $(call since,13.0,70),\
    $(foreach release,$(RELEASES),$(call since,$(release),$(TARGETS_$(release)))))

ARCHS ?= $(KNOWN_TARGETS)
$(if $(KNOWN_TARGETS),,$(error $(NVCC) is not an nvcc of CUDA 11.2 or later))
$(if $(filter-out $(ALL_TARGETS),$(ARCHS)),$(error ARCHS takes only these: $(ALL_TARGETS)))

# ---- How an image is made ----

IMAGES := $(KERNELS_FROM)/kernels
KERNEL_HEADERS := $(wildcard kernels/*.cuh kernels/*.h) include/tcshim.h
NVCCFLAGS := -std=c++17 -Wno-deprecated-gpu-targets $(if $(filter true,$(CI)),-Werror all-warnings)
FATBINARY := $(dir $(NVCC))fatbinary

# These take a target. The test library has some like 75on90: sm_75's code, built to run on sm_90.
virtual = $(firstword $(subst on, ,$(1:ptx=80)))
real = $(lastword $(subst on, ,$(1:ptx=80)))
kind = $(if $(filter ptx,$1),ptx,cubin)
cubin_options = -cubin -gencode arch=compute_$(virtual),code=sm_$(real)
ptx_options = -ptx -arch=compute_$(virtual)
nvcc_options = $(NVCCFLAGS) $($(kind)_options)
compiler_for ?= $(NVCC) $(nvcc_options)

# These take a target and the image's name.
part = $(IMAGES)/$2.$1.$(kind)
part_option = --image3=kind=$(kind:cubin=elf),sm=$(real),file=$(part)

define part_rule
$(part): kernels/$3.cu $(KERNEL_HEADERS) $(RECORDS)/NVCC_RELEASE | $(TOOLKIT)
	@mkdir -p $$(@D)
	$(compiler_for) $4 -o $$@ $$<
endef

# NAME, SOURCE, TARGETS, FLAGS. With no targets, the image is empty.
define image_rule
$(foreach target,$3,$(eval $(call part_rule,$(target),$1,$2,$4)))
$(IMAGES)/$1.fatbin: $(foreach target,$3,$(call part,$(target),$1)) $(RECORDS)/ARCHS
	@mkdir -p $$(@D)
	$(if $3,$(FATBINARY) --64 --compress-all --create=$$@ \
	    $(foreach target,$3,$(call part_option,$(target),$1)),: >$$@)
endef

add_image = $(eval $5 += $(IMAGES)/$1.fatbin)$(if $(filter $(BUILD),$(KERNELS_FROM)),$(eval $(image_rule)))
image = $(call add_image,$1,$2,$(filter $3,$(ARCHS)),$4,FATBINS)
test_image = $(call add_image,$1,$2,$(if $(filter 90a,$(ARCHS)),$3),$4 -DTCSHIM_TESTING,TEST_FATBINS)

# ---- The images ----

COMMON_SOURCES := pack skinny finish reductions
COMMON_TARGETS := 70 75 80 90a 100 110 120 ptx

$(call image,wgmma,wgmma,90a)
$(call image,pack,pack,$(COMMON_TARGETS))
$(call image,skinny,skinny,$(filter-out 70,$(COMMON_TARGETS)))
$(call image,finish,finish,$(COMMON_TARGETS))
$(call image,reductions,reductions,$(COMMON_TARGETS))
$(call image,mma_sm70,mma,70,-DKERNEL_FAMILY=FAMILY_SM70)
$(call image,mma_sm75,mma,75,-DKERNEL_FAMILY=FAMILY_SM75)
$(call image,mma_sm86,mma,80,-DKERNEL_FAMILY=FAMILY_SM86)
$(call image,mma_sm89,mma,89,-DKERNEL_FAMILY=FAMILY_SM89)
$(call image,mma_sm120,mma,120f,-DKERNEL_FAMILY=FAMILY_SM120)
$(call image,mma_portable,mma,100 110 120 ptx,-DKERNEL_FAMILY=FAMILY_PORTABLE)

$(foreach source,$(COMMON_SOURCES),$(call test_image,test75_$(source),$(source),75on90))
$(foreach source,$(COMMON_SOURCES),$(call test_image,test80_$(source),$(source),80on90))
$(call test_image,test_mma_sm70,mma,75on90,-DKERNEL_FAMILY=FAMILY_SM70)
$(call test_image,test_mma_sm75,mma,75on90,-DKERNEL_FAMILY=FAMILY_SM75)
$(call test_image,test_mma_sm86,mma,80on90,-DKERNEL_FAMILY=FAMILY_SM86)
$(call test_image,test_mma_sm89,mma,89on90,-DKERNEL_FAMILY=FAMILY_SM89)
$(call test_image,test_mma_sm120,mma,80on90,-DKERNEL_FAMILY=FAMILY_SM120)
$(call test_image,test_mma_portable,mma,80on90,-DKERNEL_FAMILY=FAMILY_PORTABLE)

KERNEL_OBJECT := $(BUILD)/kernels/images.o
TEST_KERNEL_OBJECT := $(BUILD)/kernels/images-test.o

$(KERNEL_OBJECT): $(FATBINS)
$(TEST_KERNEL_OBJECT): $(FATBINS) $(TEST_FATBINS)
$(KERNEL_OBJECT) $(TEST_KERNEL_OBJECT): kernels/images.S
	@mkdir -p $(@D)
	$(CC) -Wa,-I$(IMAGES) -DIMAGE_NAMES='$(basename $(notdir $(filter %.fatbin,$^)))' -c -o $@ $<
