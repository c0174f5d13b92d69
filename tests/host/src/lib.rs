// SPDX-License-Identifier: GPL-2.0

//! The parts of the module that use only `core`, built for the host and wired to the models.

#![cfg(test)]
// The rest of the module, which is not built here, uses more of these files than the tests do.
#![allow(dead_code, unused_imports)]

#[clippy::msrv = "1.85"]
#[path = "../../../src/abi/mod.rs"]
mod abi;
#[clippy::msrv = "1.85"]
#[path = "../../../src/counting/mod.rs"]
mod counting;
#[clippy::msrv = "1.85"]
#[path = "../../../src/text.rs"]
mod text;

#[clippy::msrv = "1.85"]
#[path = "../../../src/drivers"]
mod drivers {
    pub(crate) mod armv7 {
        pub(crate) mod counters;
    }
    pub(crate) mod dsu {
        pub(crate) mod counters;
    }
    pub(crate) mod e500 {
        pub(crate) mod counters;
    }
    pub(crate) mod hisilicon {
        pub(crate) mod counters;
        pub(crate) mod ddrc;
        pub(crate) mod events;
        pub(crate) mod hha;
        pub(crate) mod l3c;
    }
    pub(crate) mod marvell {
        pub(crate) mod counters;
        pub(crate) mod events;
    }
}

#[clippy::msrv = "1.85"]
#[path = "../../../src/met"]
mod met {
    pub(crate) mod pace;
    pub(crate) mod plan;
    pub(crate) mod selection;
    pub(crate) mod stream {
        pub(crate) mod continuity;
        pub(crate) mod hex_line;
        pub(crate) mod schedule;
    }
    pub(crate) mod terms;
}

mod bank_tests;
mod core_tests;
mod fit_tests;
mod rust;
mod sampler_tests;
mod selection_tests;
mod stream_tests;
