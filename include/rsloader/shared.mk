# SPDX-License-Identifier: GPL-2.0
#
# Builds shared objects for the kernel. At the end of a Kbuild file:
#
#	shared-m := hello.so
#	include /usr/share/rsloader/include/rsloader/shared.mk
#
# hello.so is made from hello.c, or from the C files of hello-y, as a module would be.

shared-dir := $(patsubst %/,%,$(dir $(lastword $(MAKEFILE_LIST))))

shared-cflags-y := -fPIC -mcmodel=small
# objtool misreads the relaxable GOT relocations, and would seal functions whose address is taken.
shared-cflags-$(CONFIG_X86) += -Wa,-mrelax-relocations=no

shared-ldflags := -shared -Bsymbolic -z text -z now -z relro -z separate-code -z noexecstack \
	-z max-page-size=4096 -z common-page-size=4096 -init=init_module -fini=cleanup_module \
	--build-id=sha1 -T $(shared-dir)/shared.lds
shared-ldflags += $(if $(CONFIG_ARM64_ERRATUM_843419),--fix-cortex-a53-843419)

# ftrace's table holds addresses, so it belongs with the data that is relocated. The table of
# exports is only read from the file.
quiet_cmd_so_o = LD [M]  $@
      cmd_so_o = $(LD) $(ld_flags) -r -o $@ $(real-prereqs) $(cmd_objtool); \
	$(OBJCOPY) --set-section-flags __mcount_loc=alloc,load,contents,data \
		--set-section-flags .export_symbol=contents,readonly $@

# Only GNU ld leaves the distance to an import, which the kernel's tables hold, to the loader.
quiet_cmd_so = LD [M]  $@
      cmd_so = $(CROSS_COMPILE)ld.bfd --defsym=__symbols_size=$$($(NM) -a $< | wc -c) \
	$(shared-ldflags) $(LDFLAGS_$(@F)) -o $@ $<

# $1 is the name of a shared object, $2 the objects of its sources, and $3 that of its stamp.
define shared-object
always-y += $1.so
targets += $1.so.o $(patsubst $(obj)/%,%,$2 $3)

$2 $3 $(obj)/$1.so.o: private part-of-module := y
$2 $3: private modname := $1
$2 $3: private objtool-enabled = $$(if $$(delay-objtool),,$$(CONFIG_OBJTOOL))
$2 $3: private NOSTDINC_FLAGS += -I$(shared-dir)/pic/$(SRCARCH)
$2 $3: private KBUILD_CFLAGS_MODULE += $(shared-cflags-y)

$2: private target-stem = $$*
$2: $(obj)/%.pic.o: $(obj)/%.c FORCE
	$$(call if_changed_rule,cc_o_c)

$3: private KBUILD_CFLAGS_MODULE += -x c
$3: $(shared-dir)/stamp.h FORCE
	$$(call if_changed_rule,cc_o_c)

$(obj)/$1.so.o: private objtool-enabled = $$(delay-objtool)
$(obj)/$1.so.o: $2 $3 FORCE
	$$(call if_changed,so_o)

$(obj)/$1.so: $(obj)/$1.so.o $(shared-dir)/shared.lds FORCE
	$$(call if_changed,so)
endef

shared-parts = $(patsubst %.o,$(obj)/%.pic.o,$(or $(strip $($1-y) $($1-objs)),$1.o))
$(foreach name,$(shared-m:.so=), \
	$(eval $(call shared-object,$(name),$(call shared-parts,$(name)),$(obj)/$(name).stamp.o)))
