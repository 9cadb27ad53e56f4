VERSION := 0.1.0
BUILD ?= build
KERNELS_FROM ?= $(BUILD)
VENV := $(BUILD)/venv
PYTHON ?= $(VENV)/bin/python

MAKEFLAGS += --jobs=$(shell nproc) --no-builtin-rules
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.PHONY: all examples demo test lint format clean help

ifneq ($(filter clean format,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif

# ---- The CUDA toolkit: the installed one, or else NVIDIA's wheels ----

CUDA_HOME ?= $(patsubst %/bin/nvcc,%,$(firstword \
    $(realpath $(shell command -v nvcc) /usr/local/cuda/bin/nvcc)))
CUDA_WHEELS := cuda-toolkit[nvcc,cccl,cudart,cublas]==13.0.*
TOOLKIT :=

ifeq ($(CUDA_HOME),)
override CUDA_HOME := $(abspath $(BUILD))/cuda/nvidia/cu13
TOOLKIT := $(BUILD)/cuda/installed

# The wheels lack the names that nvcc and the linker look for.
$(TOOLKIT): | $(VENV)/bin/pip
	@echo "No CUDA toolkit is installed: fetching NVIDIA's wheels into $(@D)"
	$(VENV)/bin/pip install --quiet --upgrade --target $(@D) '$(CUDA_WHEELS)'
	ln -sfn lib $(CUDA_HOME)/lib64
	cd $(CUDA_HOME)/lib && for file in lib*.so.13; do ln -sf $$file $${file%.13}; done
	touch $@
endif

NVCC ?= $(CUDA_HOME)/bin/nvcc

include kernels/kernels.mk

# ---- The libraries ----

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra $(if $(filter true,$(CI)),-Werror)
HOST_FLAGS := -std=gnu11 -D_GNU_SOURCE -DTCSHIM_VERSION='"$(VERSION)"' $(WARNINGS)
COMPILE = $(CC) $(HOST_FLAGS) -fPIC -fvisibility=hidden -pthread -MMD -MP $(CPPFLAGS) $(CFLAGS)

# nodelete: programs keep pointers to our entry points, so dlclose must not unmap them.
LINK = $(CC) -shared -pthread -Wl,--version-script=shim/exports.map -Wl,-soname,$(@F) \
    -Wl,-z,defs,-z,noexecstack,-z,nodelete,-z,relro $(CFLAGS) $(LDFLAGS)

SOURCES := $(wildcard shim/*.c shim/*.S)
OBJECTS := $(SOURCES:shim/%=$(BUILD)/shim/%.o)
TEST_OBJECTS := $(SOURCES:shim/%=$(BUILD)/shim-test/%.o)

all: $(BUILD)/libtcshim.so

$(BUILD)/libtcshim.so: $(OBJECTS) $(KERNEL_OBJECT)
$(BUILD)/libtcshim-test.so: $(TEST_OBJECTS) $(TEST_KERNEL_OBJECT)
$(BUILD)/libtcshim.so $(BUILD)/libtcshim-test.so: shim/exports.map
	$(LINK) -o $@ $(filter %.o,$^) -ldl $(LDLIBS)

$(BUILD)/shim/%.o: shim/% Makefile
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

$(BUILD)/shim-test/%.o: shim/% Makefile
	@mkdir -p $(@D)
	$(COMPILE) -DTCSHIM_TESTING -c -o $@ $<

-include $(OBJECTS:.o=.d) $(TEST_OBJECTS:.o=.d)

# ---- Tests ----

$(VENV)/bin/pip:
	python3 -m venv $(VENV)

clean:
	rm -rf $(BUILD)
