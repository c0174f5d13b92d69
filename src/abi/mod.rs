// SPDX-License-Identifier: GPL-2.0

//! What metctl shares with the module: the record format, and parsers that must agree.
//!
//! This uses only `core`. The crate `met-model` compiles it too, and exports it.

#![allow(unreachable_pub)]

pub mod family;
pub mod parse;
pub mod record;
