# SPDX-License-Identifier: GPL-2.0
#
# The build for a kernel without Rust-for-Linux. The module, the stand-in for the kernel crate,
# alloc and core are linked into one object that imports only C symbols.

met-y += rust/standalone/module.o rust/standalone/runtime.o

met-out := $(obj)/rust/standalone
met-library = $(or $(RUST_LIB_SRC),$(shell $(RUSTC) --print sysroot)/lib/rustlib/src/rust/library)
met-edition = $(shell sed -n 's/^edition = "\(.*\)"/\1/p' $(met-library)/$(1)/Cargo.toml)

met-protection := $(if $(CONFIG_ARM64_BTI_KERNEL),bti) \
	$(if $(findstring pac-ret,$(KBUILD_CFLAGS)),pac-ret)
met-target-arm64 := --target=aarch64-unknown-none-softfloat -Zfixed-x18 \
	$(addprefix -Zbranch-protection=,$(subst $(space),$(comma),$(strip $(met-protection))))
met-target-arm := --target=arm-unknown-linux-gnueabi
met-target-powerpc := --target=powerpc-unknown-linux-gnu

# The version is there to rebuild all when it changes. Until the last step there is only bitcode.
met-rustc = RUSTC_BOOTSTRAP=1 MET_RUSTC='$(shell $(RUSTC) --version)' $(1) $(met-target-$(SRCARCH)) \
	--sysroot=/dev/null -L$(met-out) --out-dir=$(met-out) -Cpanic=abort -Copt-level=2 \
	-Ccodegen-units=1 -Crelocation-model=static -Cforce-unwind-tables=n -Zfunction-sections=n \
	-Csymbol-mangling-version=v0 -Cforce-frame-pointers=$(if $(CONFIG_ARM64),y,n)
met-rlib = --crate-type=rlib --crate-name=$(patsubst lib%.rlib,%,$(@F)) -Clinker-plugin-lto

# met's own code, which is linted as on Rust-for-Linux.
met-own = $(call met-rustc,$(if $(filter 1,$(CLIPPY)),$(or $(CLIPPY_DRIVER),clippy-driver),$(RUSTC))) \
	--edition=2021 -Coverflow-checks=y -Astable_features -Dunsafe_op_in_unsafe_fn \
	-Wclippy::undocumented_unsafe_blocks $(KRUSTFLAGS)

quiet_cmd_met_library = RUSTC   $@
      cmd_met_library = $(call met-rustc,$(RUSTC)) $(met-rlib) --cap-lints=allow \
	--edition=$(call met-edition,$*) --cfg no_fp_fmt_parse --cfg no_global_oom_handling \
	$(met-library)/$*/src/lib.rs

$(met-out)/libcore.rlib $(met-out)/liballoc.rlib: $(met-out)/lib%.rlib: FORCE
	+$(call if_changed,met_library)

quiet_cmd_met_rlib = RUSTC   $@
      cmd_met_rlib = $(met-own) $(met-rlib) $<

$(met-out)/libcompiler_builtins.rlib: $(src)/rust/standalone/compiler_builtins.rs \
				      $(met-out)/libcore.rlib FORCE
	+$(call if_changed,met_rlib)

$(met-out)/liballoc.rlib: $(met-out)/libcompiler_builtins.rlib

$(met-out)/libkernel.rlib: $(src)/rust/standalone/lib.rs $(wildcard $(src)/rust/standalone/*.rs) \
			   $(met-out)/liballoc.rlib FORCE
	+$(call if_changed,met_rlib)

met-unstable-powerpc := -Zcrate-attr='feature(asm_experimental_arch)'

# By way of an archive, since a newer rustc emits an object from before the linking.
quiet_cmd_met_module = RUSTC   $@
      cmd_met_module = $(met-own) --crate-type=staticlib --crate-name=met -Clto=fat \
	-Zcrate-attr=no_std -Zcrate-attr='feature(used_with_arg)' $(met-unstable-$(SRCARCH)) \
	--extern kernel $(met-rust-cfgs) $< && \
	$(LD) $(KBUILD_LDFLAGS) -r -u met_runtime_init -o $@ $(met-out)/libmet.a

$(met-out)/module.o: $(src)/met_main.rs $(shell find $(src)/src $(src)/rust -name '*.rs') \
		     $(obj)/rust/bindings_generated.rs $(met-out)/libkernel.rlib FORCE
	+$(call if_changed,met_module)

targets += $(addprefix rust/standalone/lib,core.rlib compiler_builtins.rlib alloc.rlib kernel.rlib)
