# make dist: a tarball and a wheel for x86-64 that run on glibc 2.17 and on old drivers.

CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tcshim
.PHONY: dist tarball wheel

dist: | $(VENV)/bin/pip
	packaging/fetch cublas-11 cuda-12.0 $(addprefix cuda-,$(filter-out 11.2,$(RELEASES))) glibc-2.17
	$(MAKE) DIST=$(BUILD)/dist BUILD=$(BUILD)/for-dist VENV=$(VENV) tarball wheel

ifdef DIST
# Its fatbinary is the last to compress in the way that old drivers can read.
override CUDA_HOME := $(CACHE)/cuda-12.9

# A driver loads code from its own toolkit or an older one, so each target is built by the first
# release that can. conda-forge's 11.2 has neither nvcc nor headers, and borrows those of 12.0.
ARCHS = $(ALL_TARGETS)
first_release = $(strip $(foreach release,$(RELEASES),$(if $(filter $1,$(TARGETS_$(release))),$(release))))
compiler_for = $(if $(filter 11.2,$(first_release)),$(nvrtc),$(nvcc))
nvcc = $(CACHE)/cuda-$(first_release)/bin/nvcc $(nvcc_options)
nvrtc = LD_LIBRARY_PATH=$(CACHE)/cublas-11/lib python3 packaging/nvrtc/compile.py \
    -std=c++17 -w -default-device -Ipackaging/nvrtc --pre-include=nv/target \
    -I$(CACHE)/cuda-12.0/targets/x86_64-linux/include -arch=$(if $(filter ptx,$1),compute,sm)_$(real)

# Without -B and -L, the compiler's own folders would still lead to this machine's glibc.
SYSROOT := $(CACHE)/glibc-2.17/x86_64-conda-linux-gnu/sysroot
override CFLAGS := -O2 --sysroot=$(SYSROOT)
override LDFLAGS := -B$(SYSROOT)/usr/lib64 -L$(SYSROOT)/usr/lib64

TREE := tcshim-$(VERSION)-linux-x86_64

tarball: all
	rm -rf $(BUILD)/$(TREE)
	$(MAKE) install DESTDIR=$(BUILD) PREFIX=/$(TREE)
	@mkdir -p $(DIST)
	tar -czf $(DIST)/$(TREE).tar.gz --sort=name --owner=0 --group=0 -C $(BUILD) $(TREE)

# pip's own `make install` inherits our variables, and so finds everything built.
wheel: all
	+WHEEL_PLATFORM=manylinux2014_x86_64 $(VENV)/bin/pip wheel --quiet --wheel-dir $(DIST) .
endif
