// SPDX-License-Identifier: GPL-2.0

//! The DSU's PMU registers. They are system registers that a cluster's CPUs share.

use crate::{
    counting::{half_wrap_ns, Config, Field, Hardware, Request, Set},
    rust::sysreg::VendorRegisters,
};

pub(crate) const EVENT: Field = Field::new("event", 0, 0, 31);

/// The register `CLUSTER<name>_EL1`, which is `S3_0_C15_C<CRM>_<OP2>`.
struct Register<const CRM: u8, const OP2: u8>;

const PMCR: Register<5, 0> = Register;
const PMCNTENSET: Register<5, 1> = Register;
const PMCNTENCLR: Register<5, 2> = Register;
const PMOVSCLR: Register<5, 4> = Register;
const PMSELR: Register<5, 5> = Register;
const PMINTENSET: Register<5, 6> = Register;
const PMINTENCLR: Register<5, 7> = Register;
const PMCCNTR: Register<6, 0> = Register;
const PMXEVTYPER: Register<6, 1> = Register;
const PMXEVCNTR: Register<6, 2> = Register;
const PMCEID0: Register<6, 4> = Register;
const PMCEID1: Register<6, 5> = Register;

/// `PMCR.E`, which a loss of power clears.
const PMCR_ENABLE: u64 = 1;

const CYCLE_COUNTER: usize = 31;

const CYCLES: u32 = 0x11;
/// Counts the overflows of the counter below, and so means nothing on a counter of our choice.
const CHAIN: u32 = 0x1e;
const MAX_EVENT: u32 = 0xffff;

/// Arm's manual has the bits of the events 0x29 to 0x2c in `PMCEID1`, and also here in `PMCEID0`.
const L3_EVENTS: u64 = 0xf << 0x29;

/// Four bus interfaces, each with a read and a write beat in every cycle, at 4 GHz.
const MAX_EVENTS_PER_NS: u64 = 32;

/// Wide counters are polled too, to notice a cluster that has lost its state.
const LONGEST_POLL_NS: u64 = 1_000_000_000;

/// What this DSU implements.
#[derive(Clone, Copy)]
struct Features {
    event_counters: Set,
    width: u8,
    has_cycle_counter: bool,
    /// A bit for each event below 0x40.
    common_events: u64,
}

pub(crate) struct Counters {
    registers: VendorRegisters,
    features: Features,
    /// Only writes reveal the width and the cycle counter. Until then, those of most DSUs stand.
    is_measured: bool,
    interrupts: bool,
}

impl Counters {
    pub(crate) fn new(registers: VendorRegisters) -> Self {
        Self {
            registers,
            features: Features {
                event_counters: Set::EMPTY,
                width: 32,
                has_cycle_counter: true,
                common_events: 0,
            },
            is_measured: false,
            interrupts: false,
        }
    }

    fn get<const CRM: u8, const OP2: u8>(&self, _: Register<CRM, OP2>) -> u64 {
        self.registers.read::<CRM, OP2>()
    }

    fn set<const CRM: u8, const OP2: u8>(&self, _: Register<CRM, OP2>, value: impl Into<u64>) {
        self.registers.write::<CRM, OP2>(value.into());
    }

    fn select(&self, counter: usize) {
        self.set(PMSELR, counter as u64);
        self.registers.synchronize();
    }

    fn disable(&self, counters: Set) {
        self.set(PMCNTENCLR, counters.0);
        self.set(PMINTENCLR, counters.0);
        self.registers.synchronize();
    }

    /// No register gives the counters' widths, so see how many ones they hold while stopped.
    fn measure(&mut self) {
        if !self.features.event_counters.is_empty() {
            self.select(0);
            self.set(PMXEVCNTR, u64::MAX);
            self.registers.synchronize();
            if self.get(PMXEVCNTR) == u64::MAX {
                self.features.width = 64;
            }
        }
        self.set(PMCCNTR, u64::MAX);
        self.registers.synchronize();
        self.features.has_cycle_counter = self.get(PMCCNTR) == u64::MAX;
        self.is_measured = true;
    }
}

impl Hardware for Counters {
    const WRITES_CAN_TRAP: bool = true;

    fn survey(&mut self) {
        let count = (self.get(PMCR) >> 11) as usize & 0x1f;
        let (low, high) = (self.get(PMCEID0), self.get(PMCEID1));
        self.features.event_counters = Set::span(0, count);
        self.features.common_events = (low & (0xffff_ffff | L3_EVENTS)) | (high << 32);
    }

    fn request(&self, config: &Config) -> Option<Request> {
        let (features, event) = (self.features, EVENT.get(config));
        let exists = match event {
            CYCLES if features.has_cycle_counter => {
                return Some(Request::new(event, Set::only(CYCLE_COUNTER), 64))
            }
            CHAIN => false,
            ..0x40 => (features.common_events >> event) & 1 != 0,
            _ => event <= MAX_EVENT,
        };
        (exists && !features.event_counters.is_empty()).then_some(Request::new(
            event,
            features.event_counters,
            features.width,
        ))
    }

    fn revise(&self, request: &Request) -> Option<Request> {
        self.request(&[request.event.into(), 0, 0])
    }

    fn poll_interval_ns(&self) -> u64 {
        half_wrap_ns(self.features.width, MAX_EVENTS_PER_NS).min(LONGEST_POLL_NS)
    }

    fn reset(&mut self, interrupts: bool) {
        self.disable(Set::ALL);
        if !self.is_measured {
            self.measure();
        }
        self.interrupts = interrupts;
        self.set(PMOVSCLR, Set::ALL.0);
        self.set(PMCR, self.get(PMCR) | PMCR_ENABLE);
        self.registers.synchronize();
    }

    #[inline]
    fn is_ready(&self) -> bool {
        self.get(PMCR) & PMCR_ENABLE != 0
    }

    fn shut_down(&mut self) {
        self.set(PMCR, self.get(PMCR) & !PMCR_ENABLE);
        self.disable(Set::ALL);
    }

    fn start(&mut self, counter: usize, request: &Request) -> u64 {
        let bit = Set::only(counter).0;
        if counter == CYCLE_COUNTER {
            self.set(PMCCNTR, 0u64);
        } else {
            self.select(counter);
            self.set(PMXEVTYPER, request.event);
            self.set(PMXEVCNTR, 0u64);
        }
        self.set(PMOVSCLR, bit);
        if self.interrupts {
            self.set(PMINTENSET, bit);
        }
        self.registers.synchronize();
        self.set(PMCNTENSET, bit);
        self.registers.synchronize();
        0
    }

    fn stop(&mut self, counter: usize) {
        self.disable(Set::only(counter));
    }

    #[inline]
    fn read(&self, counter: usize) -> Option<u64> {
        if counter == CYCLE_COUNTER {
            return Some(self.get(PMCCNTR));
        }
        self.select(counter);
        Some(self.get(PMXEVCNTR))
    }

    fn take_overflows(&mut self) -> Set {
        let overflows = Set(self.get(PMOVSCLR) as u32);
        if !overflows.is_empty() {
            self.set(PMOVSCLR, overflows.0);
            self.registers.synchronize();
        }
        overflows
    }
}
