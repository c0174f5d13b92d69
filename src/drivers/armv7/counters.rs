// SPDX-License-Identifier: GPL-2.0

//! The registers of PMUv1 and PMUv2: up to 31 event counters and a cycle counter.

use crate::{
    counting::{Config, CoreHardware, CoreRequest, Excluded, Field, Set},
    rust::cp15::MonitorRegisters,
};

const EVENT: Field = Field::new("event", 0, 0, 7);
/// Makes the cycle counter step once in 64 cycles, so that it wraps less often.
const DIV64: Field = Field::new("div64", 0, 8, 8);
pub(crate) const FIELDS: &[Field] = &[EVENT, DIV64];

/// The register `c9, c<CRM>, <OP2>`.
struct Register<const CRM: u8, const OP2: u8>;

const PMCR: Register<12, 0> = Register;
const PMCNTENSET: Register<12, 1> = Register;
const PMCNTENCLR: Register<12, 2> = Register;
const PMOVSR: Register<12, 3> = Register;
const PMSELR: Register<12, 5> = Register;
const PMCCNTR: Register<13, 0> = Register;
const PMXEVTYPER: Register<13, 1> = Register;
const PMXEVCNTR: Register<13, 2> = Register;
const PMINTENSET: Register<14, 1> = Register;
const PMINTENCLR: Register<14, 2> = Register;

const PMCR_ENABLE: u32 = 1 << 0;
const PMCR_DIVIDE: u32 = 1 << 3;

/// In `PMXEVTYPER`, from PMUv2.
const EXCLUDE_KERNEL: u32 = 1 << 31;
const EXCLUDE_USER: u32 = 1 << 30;
const INCLUDE_HYPERVISOR: u32 = 1 << 27;
const FILTERS: u32 = EXCLUDE_KERNEL | EXCLUDE_USER | INCLUDE_HYPERVISOR;

const CYCLE_COUNTER: usize = 31;

/// The event that counts cycles on an event counter, and Linux's code for the cycle counter.
const CPU_CYCLES: u32 = 0x11;
pub(crate) const CYCLES: u32 = 0xff;

#[derive(Clone)]
pub(crate) struct Counters {
    pub(crate) registers: MonitorRegisters,
    pub(crate) has_filters: bool,
    /// Whether the kernel runs in Secure state, where user mode is not counted by default.
    pub(crate) is_secure: bool,
}

impl Counters {
    fn get<const CRM: u8, const OP2: u8>(&self, _: Register<CRM, OP2>) -> u32 {
        self.registers.read::<CRM, OP2>()
    }

    fn set<const CRM: u8, const OP2: u8>(&self, _: Register<CRM, OP2>, value: u32) {
        self.registers.write::<CRM, OP2>(value);
    }

    fn select(&self, counter: usize) {
        self.set(PMSELR, counter as u32);
        self.registers.synchronize();
    }

    /// Sets the bits of `PMCR` in `mask`, and keeps the other one that is in use.
    fn control(&self, mask: u32, bits: u32) {
        let kept = self.get(PMCR) & (PMCR_ENABLE | PMCR_DIVIDE) & !mask;
        self.set(PMCR, kept | bits);
    }
}

impl CoreHardware for Counters {
    const WRAPS: bool = true;

    fn request(&self, config: &Config, excluded: Excluded, counters: Set) -> Option<CoreRequest> {
        let cycle_counter = Set::only(CYCLE_COUNTER);
        let (event, counters, shift) = match (EVENT.get(config), DIV64.get(config) != 0) {
            (CPU_CYCLES | CYCLES, true) => (CPU_CYCLES, counters & cycle_counter, 6),
            (CPU_CYCLES | CYCLES, false) => (CPU_CYCLES, counters, 0),
            (event, false) => (event, counters - cycle_counter, 0),
            (_, true) => return None,
        };
        let bit = |bit, is_set| if is_set && self.has_filters { bit } else { 0 };
        let filters = bit(EXCLUDE_KERNEL, excluded.kernel)
            | bit(EXCLUDE_USER, excluded.user)
            | bit(INCLUDE_HYPERVISOR, !excluded.hypervisor);
        Some(CoreRequest {
            control: [event | filters, if shift > 0 { PMCR_DIVIDE } else { 0 }],
            counters,
            shift,
        })
    }

    fn counters(&self) -> Set {
        Set::span(0, (self.get(PMCR) >> 11) as usize & 0x1f) | Set::only(CYCLE_COUNTER)
    }

    /// Interrupts stay enabled for all counters, since only one that runs can overflow.
    fn reset(&self) {
        if self.is_secure {
            self.registers.allow_secure_counting();
        }
        self.shut_down();
        self.set(PMINTENSET, self.counters().0);
    }

    fn shut_down(&self) {
        self.set(PMCR, 0);
        self.set(PMCNTENCLR, Set::ALL.0);
        self.set(PMINTENCLR, Set::ALL.0);
        self.registers.synchronize();
        self.set(PMOVSR, Set::ALL.0);
        self.registers.synchronize();
    }

    #[inline]
    fn freeze(&self) {
        self.control(PMCR_ENABLE, 0);
        self.registers.synchronize();
    }

    #[inline]
    fn unfreeze(&self) {
        self.registers.synchronize();
        self.control(PMCR_ENABLE, PMCR_ENABLE);
    }

    #[inline]
    fn start(&self, counter: usize, request: &CoreRequest, value: u32) {
        let [event, divider] = request.control;
        if counter != CYCLE_COUNTER {
            self.select(counter);
            self.set(PMXEVTYPER, event);
            self.set(PMXEVCNTR, value);
        } else {
            if self.has_filters {
                self.select(counter);
                self.set(PMXEVTYPER, event & FILTERS);
            }
            self.control(PMCR_DIVIDE, divider);
            self.set(PMCCNTR, value);
        }
        self.registers.synchronize();
        self.set(PMCNTENSET, Set::only(counter).0);
    }

    #[inline]
    fn stop(&self, counter: usize) {
        self.set(PMCNTENCLR, Set::only(counter).0);
        self.registers.synchronize();
    }

    #[inline]
    fn read(&self, counter: usize) -> u32 {
        if counter == CYCLE_COUNTER {
            return self.get(PMCCNTR);
        }
        self.select(counter);
        self.get(PMXEVCNTR)
    }

    /// The barrier keeps the flags from being older than a value that was just read.
    #[inline]
    fn overflows(&self, counters: Set) -> Set {
        self.registers.synchronize();
        Set(self.get(PMOVSR)) & counters
    }

    #[inline]
    fn clear_overflow(&self, counter: usize) {
        self.set(PMOVSR, Set::only(counter).0);
    }
}
