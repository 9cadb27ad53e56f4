# make install and make uninstall. The command finds the library in ../lib, so a tree can be moved.

PREFIX ?= /usr/local
.PHONY: install uninstall

# source:folder:mode
INSTALLED := \
    $(BUILD)/libtcshim.so:lib:755 \
    $(BUILD)/tcshim:bin:755 \
    $(BUILD)/tcshim.pc:lib/pkgconfig:644 \
    include/tcshim.h:include:644 \
    packaging/tcshim.1:share/man/man1:644 \
    ld.so.preload.example:share/doc/tcshim:644 \
    LICENSE:share/doc/tcshim:644

field = $(word $1,$(subst :, ,$2))
quoted = '$(subst ','\'',$1)'
absolute_prefix = $(if $(filter /%,$(firstword $(PREFIX))),$(PREFIX),\
    $(error PREFIX must be an absolute path, not '$(PREFIX)'))
destination = $(call quoted,$(DESTDIR)$(absolute_prefix)/$(call field,2,$1)/$(notdir $(call field,1,$1)))

# The rename leaves a running program its old copy, and a starting one never sees half a file.
define install_file
install -D -m $(call field,3,$1) $(call field,1,$1) $(destination).new
mv -fT $(destination).new $(destination)

endef

all: $(BUILD)/tcshim.pc

$(BUILD)/tcshim.pc: packaging/tcshim.pc.in Makefile
	@mkdir -p $(@D)
	sed 's/@VERSION@/$(VERSION)/' $< >$@

install: all
	$(foreach file,$(INSTALLED),$(call install_file,$(file)))

# With the library gone and its line left, every program on the machine would start with an error.
PRELOAD_LIST = $(call quoted,$(DESTDIR)/etc/ld.so.preload)

uninstall:
	@if grep -sv '^#' $(PRELOAD_LIST) | grep -qF $(call quoted,$(absolute_prefix)/lib/libtcshim.so); \
	then echo "Take libtcshim.so out of" $(PRELOAD_LIST) "first." >&2; exit 1; fi
	rm -f $(foreach file,$(INSTALLED),$(call destination,$(file)))
	rm -df $(call quoted,$(DESTDIR)$(PREFIX)/share/doc/tcshim)
