# SPDX-License-Identifier: GPL-2.0

obj-m := met.o
met-y := rust/helpers/helpers.o rust/trace/met.o rust/trace/met_tracks.o rust/trace/tracers.o

# The kinds of PMU that each architecture has drivers for. Rust sees them as features.
met-features-$(CONFIG_ARM64) := uncore
met-features-$(CONFIG_ARM) := cores armv7
met-features-$(CONFIG_PPC) := cores e500
met-rust-cfgs := $(foreach feature,$(met-features-y),--cfg 'feature="$(feature)"')
ccflags-y += $(if $(filter uncore,$(met-features-y)),-DMET_UNCORE,-DMET_CORES)

# `kernel` or `standalone`. The Makefile has asked already, unless it was bypassed.
met-build ?= $(firstword $(shell RUSTC='$(RUSTC)' BINDGEN='$(BINDGEN)' \
	$(src)/scripts/configure $(objtree) 2>/dev/null))
RUSTC ?= rustc
BINDGEN ?= bindgen

ifeq ($(met-build),kernel)
met-y += met_main.o
RUSTFLAGS_met_main.o := $(met-rust-cfgs)
$(obj)/met_main.o: $(obj)/rust/bindings_generated.rs
else
include $(src)/rust/standalone/Makefile
endif

# For define_trace.h, which includes the trace headers a second time.
ccflags-y += -I$(src)/rust/trace

# Most helpers only pass a call on. As a bare jump, that costs one instruction and not nine.
CFLAGS_REMOVE_rust/helpers/helpers.o = $(CC_FLAGS_FTRACE) -fno-optimize-sibling-calls

# Only the flags that decide what the headers declare, so that libclang never sees an
# option that GCC alone knows.
met-header-flags = -Wp,-MMD,$(depfile) $(NOSTDINC_FLAGS) $(LINUXINCLUDE) \
	-include $(srctree)/include/linux/compiler_types.h \
	$(filter -D% -U% -I% -std=% -funsigned-char -fshort-wchar -fms-% -m%-endian, \
		 $(KBUILD_CPPFLAGS) $(KBUILD_CFLAGS)) \
	-DMODULE -DKBUILD_MODNAME='"met"'

quiet_cmd_met_probe = PROBE   $@
      cmd_met_probe = $(src)/scripts/probe $< $(objtree)/Module.symvers $(CC) $(c_flags) >$@

$(obj)/rust/probes_generated.h: $(src)/rust/probes $(src)/scripts/probe \
				$(wildcard $(objtree)/Module.symvers) FORCE
	$(call if_changed,met_probe)

$(obj)/rust/helpers/helpers.o: $(obj)/rust/probes_generated.h

met-clang-target-arm64 := aarch64-linux-gnu
met-clang-target-arm := arm-linux-gnueabi
met-clang-target-powerpc := powerpc-linux-gnu

quiet_cmd_met_bindgen = BINDGEN $@
      cmd_met_bindgen = $(BINDGEN) $< -o $@ --use-core --ctypes-prefix kernel::ffi \
	--with-derive-default --no-layout-tests --no-doc-comments --no-derive-debug \
	--no-prepend-enum-name $(met-bindgen-format) \
	$(shell grep -Ev '^$(pound)|^$$' $(src)/rust/bindgen_parameters) -- $(met-header-flags) \
	--target=$(met-clang-target-$(SRCARCH)) -w -fno-builtin -D__BINDGEN__

# Formatting would take rustfmt, and the option against it was renamed.
met-bindgen-format = $(if $(findstring --formatter,$(shell $(BINDGEN) --help)),--formatter=prettyplease,--no-rustfmt-bindings)

$(obj)/rust/bindings_generated.rs: $(src)/rust/bindings.h $(src)/rust/bindgen_parameters \
				   $(obj)/rust/probes_generated.h FORCE
	$(call if_changed_dep,met_bindgen)

targets += rust/bindings_generated.rs rust/probes_generated.h
clean-files += rust-project.json rust/standalone/*.rlib rust/standalone/libmet.a
