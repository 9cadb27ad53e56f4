VERSION := 0.1.0
BUILD ?= build
KERNELS_FROM ?= $(BUILD)
VENV := $(BUILD)/venv
PYTHON ?= $(VENV)/bin/python

MAKEFLAGS += --no-builtin-rules $(if $(filter 0,$(MAKELEVEL)),--jobs=$(shell nproc))
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.PHONY: all examples demo test test-aarch64 lint format clean help

# `make clean all` and `make format lint` mean one after the other.
ifneq ($(filter clean format,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif

define HELP
make            the library and the tcshim command, in $(BUILD)/
make demo       run two plain cuBLAS programs without the shim, and then with it
make test       run the tests; those that need a GPU are skipped without one
make test-aarch64
                cross-compile the host code, and run its binding tests under qemu
make install    install the library, the command, the header and the man page
make uninstall  remove them
make dist       a tarball and a wheel that run on old systems, in $(BUILD)/dist/
make bench      time our kernels beside cuBLAS, and draw the chart
make examples   build the programs in examples/
make lint       check the layout and run the static checkers
make format     lay out the sources
make clean      remove $(BUILD)/

BUILD=DIR       where everything goes
CUDA_HOME=DIR   the CUDA toolkit; with none installed, NVIDIA's wheels are fetched
ARCHS='80 89'   build kernels for these targets only; the default is all that the toolkit knows
PREFIX=DIR      where to install (/usr/local); DESTDIR=DIR stages the files under DIR
PYTHON=python3  test with this Python and its packages, in place of a new virtual environment
TESTS=...       arguments for pytest, such as TESTS='-m gpu'
endef

all: $(BUILD)/libtcshim.so $(BUILD)/tcshim

help:
	@$(info $(HELP)):

clean:
	rm -rf $(BUILD)

include packaging/install.mk packaging/dist.mk

# ---- The CUDA toolkit: the installed one, or else NVIDIA's wheels ----

# A build folder keeps to its toolkit, also under sudo, which has another PATH.
RECORDS := $(BUILD)/records
recorded = $(shell cat $(RECORDS)/$1 2>/dev/null)
CUDA_HOME ?= $(patsubst %/bin/nvcc,%,$(firstword $(realpath \
    $(addsuffix /bin/nvcc,$(call recorded,CUDA_HOME)) $(shell command -v nvcc) /usr/local/cuda/bin/nvcc)))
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

# Each record is rewritten only when its variable changes, and so remakes what depends on it.
RECORDED := CUDA_HOME NVCC_RELEASE ARCHS
has_changed = $(subst [$(strip $($1))],,[$(call recorded,$1)])
.PHONY: $(foreach name,$(RECORDED),$(if $(call has_changed,$(name)),$(RECORDS)/$(name)))

all: $(RECORDS)/CUDA_HOME

$(addprefix $(RECORDS)/,$(RECORDED)):
	@mkdir -p $(@D)
	@echo '$(strip $($(@F)))' >$@

# ---- The libraries and the command ----

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra $(if $(filter true,$(CI)),-Werror)
HOST_FLAGS := -std=gnu11 -D_GNU_SOURCE -DTCSHIM_VERSION='"$(VERSION)"' $(WARNINGS)
COMPILE = $(CC) $(HOST_FLAGS) -fPIC -fvisibility=hidden -pthread -MMD -MP $(CPPFLAGS) $(CFLAGS)

# nodelete: programs keep pointers to our entry points, so dlclose must not unmap them.
LINK = $(CC) -shared -pthread -Wl,--version-script=shim/exports.map -Wl,-soname,$(@F) \
    -Wl,-z,defs,-z,noexecstack,-z,nodelete,-z,relro $(CFLAGS) $(LDFLAGS)

SOURCES := $(wildcard shim/*.c shim/*.S)
OBJECTS := $(SOURCES:%=$(BUILD)/%.o)
TEST_OBJECTS := $(SOURCES:shim/%=$(BUILD)/shim-test/%.o)
TOOL_OBJECTS := $(patsubst %,$(BUILD)/%.o,$(wildcard tools/*.c))
SHARED_WITH_TOOL := problem% driver.% loader.% rules_table.%

$(BUILD)/libtcshim.so: $(OBJECTS) $(KERNEL_OBJECT)
$(BUILD)/libtcshim-test.so: $(TEST_OBJECTS) $(TEST_KERNEL_OBJECT)
$(BUILD)/libtcshim.so $(BUILD)/libtcshim-test.so: shim/exports.map
	$(LINK) -o $@ $(filter %.o,$^) -ldl $(LDLIBS)

$(BUILD)/tcshim: $(TOOL_OBJECTS) $(filter $(addprefix $(BUILD)/shim/,$(SHARED_WITH_TOOL)),$(OBJECTS))
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) -o $@ $^ -ldl $(LDLIBS)

$(OBJECTS) $(TOOL_OBJECTS): $(BUILD)/%.o: % Makefile
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

$(TEST_OBJECTS): $(BUILD)/shim-test/%.o: shim/% Makefile
	@mkdir -p $(@D)
	$(COMPILE) -DTCSHIM_TESTING -c -o $@ $<

-include $(patsubst %.o,%.d,$(OBJECTS) $(TEST_OBJECTS) $(TOOL_OBJECTS))

# ---- Examples and benchmarks: ordinary cuBLAS programs ----

EXAMPLES := $(patsubst %.c,$(BUILD)/%,$(wildcard examples/*.c))
BENCHMARKS := $(patsubst %.c,$(BUILD)/%,$(wildcard bench/*.c))
DEMOS := $(BUILD)/examples/int8_odd_size $(BUILD)/examples/fp16_long_sum

examples: $(EXAMPLES)

$(EXAMPLES) $(BENCHMARKS): $(BUILD)/%: %.c $(wildcard bench/*.h examples/*.h include/*.h) Makefile | $(TOOLKIT)
	@mkdir -p $(@D)
	$(NVCC) -O2 -D_GNU_SOURCE -Iinclude $(addprefix -Xcompiler=,$(WARNINGS)) -o $@ $< \
	    -lcublas -lcublasLt -Xlinker=-rpath=$(CUDA_HOME)/lib64

demo: $(BUILD)/libtcshim.so $(DEMOS)
	@examples/demo.sh $^

include bench/bench.mk

# ---- Tests and checks ----

$(VENV)/bin/pip:
	python3 -m venv $(VENV)

$(VENV)/test-packages: tests/requirements.txt
$(VENV)/lint-packages: .ci/requirements.txt tests/requirements.txt
$(VENV)/test-packages $(VENV)/lint-packages: | $(VENV)/bin/pip
	flock $(VENV) $(VENV)/bin/pip install --quiet $(addprefix -r ,$^)
	touch $@

# A Python that the user names brings its own packages.
packages_for = $(if $(filter $(VENV)/%,$(PYTHON)),$(VENV)/$(1)-packages)

test: all $(BUILD)/libtcshim-test.so $(EXAMPLES) $(BENCHMARKS) $(call packages_for,test)
	BUILD_DIR=$(BUILD) CUDA_HOME=$(CUDA_HOME) $(PYTHON) -m pytest -q -n auto --maxprocesses 8 \
	    --dist worksteal $(TESTS)

# Needs gcc-aarch64-linux-gnu and qemu-user-static. The real cuBLAS releases are x86-64 code.
test-aarch64: AARCH64 := CC=aarch64-linux-gnu-gcc
test-aarch64: all $(call packages_for,test)
	packaging/fetch python-aarch64
	$(MAKE) $(AARCH64) BUILD=$(BUILD)/aarch64 KERNELS_FROM=$(KERNELS_FROM) CUDA_HOME=$(CUDA_HOME)
	$(AARCH64) BUILD_DIR=$(BUILD)/aarch64 PYTHONPATH=tests:tests/host $(PYTHON) -m pytest -q \
	    -p on_aarch64 -k 'not real' tests/host/test_binding.py tests/host/test_routing.py

FOLDERS := $(wildcard bench examples include kernels packaging shim tests tools)
C_FILES := $(sort $(shell find $(FOLDERS) -type f | grep -E '\.(c|h|cpp|cu|cuh)$$'))
PYTHON_SOURCES := $(shell find $(filter-out tests,$(FOLDERS)) -name '*.py')
TIDY := $(addprefix tidy/,$(filter %.c,$(C_FILES)))
.PHONY: $(TIDY)

lint: $(TIDY) $(call packages_for,lint)
	clang-format --dry-run --Werror $(C_FILES)
	$(PYTHON) -m ruff format --check --quiet $(FOLDERS)
	$(PYTHON) -m ruff check --quiet $(FOLDERS)
	$(PYTHON) -m mypy $(PYTHON_SOURCES)

$(TIDY): tidy/%: | $(TOOLKIT)
	clang-tidy --quiet $* -- $(HOST_FLAGS) -DTCSHIM_TESTING -iquote shim -Iinclude \
	    -isystem $(CUDA_HOME)/include -fno-caret-diagnostics

format: $(call packages_for,lint)
	clang-format -i $(C_FILES)
	$(PYTHON) -m ruff check --quiet --select I --fix $(FOLDERS)
	$(PYTHON) -m ruff format --quiet $(FOLDERS)
