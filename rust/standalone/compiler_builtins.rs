// SPDX-License-Identifier: GPL-2.0

//! Every crate depends on one of this name. It is empty, so that code which needs floating
//! point or wide division fails to link instead of failing in the kernel.

#![allow(internal_features)]
#![feature(compiler_builtins)]
#![compiler_builtins]
#![no_builtins]
#![no_std]
