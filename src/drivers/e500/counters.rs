// SPDX-License-Identifier: GPL-2.0

//! The registers of an e500's performance monitor: four counters, or an e6500's six.

use crate::{
    counting::{Config, CoreHardware, CoreRequest, Excluded, Field, Set},
    rust::pmr::MonitorRegisters,
};

const EVENT: Field = Field::new("event", 0, 0, 8);
/// A threshold event counts what lasts longer than `threshold << threshmul` cycles.
const THRESHOLD: Field = Field::new("threshold", 0, 32, 37);
const THRESHMUL: Field = Field::new("threshmul", 0, 40, 42);

/// The first of each row of registers.
const PMC: u16 = 0x010;
const PMLCA: u16 = 0x090;
const PMLCB: u16 = 0x110;
const PMGC0: u16 = 0x190;

const PMC_OVERFLOW: u32 = 1 << 31;

const PMLCA_FREEZE_IN_SUPERVISOR: u32 = 1 << 30;
const PMLCA_FREEZE_IN_USER: u32 = 1 << 29;
/// Makes an overflow interrupt.
const PMLCA_CONDITION_ENABLE: u32 = 1 << 26;
const PMLCA_EVENT_SHIFT: u32 = 16;

const PMGC0_FREEZE_ALL: u32 = 1 << 31;
const PMGC0_INTERRUPT_ENABLE: u32 = 1 << 30;

const THRESHOLD_COUNTERS: Set = Set::span(0, 2);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Model {
    /// e500v1 and e500v2.
    E500,
    /// e500mc and e5500.
    E500mc,
    E6500,
}

impl Model {
    /// The model with this processor version.
    pub(crate) fn of(version: u32) -> Option<Self> {
        match version {
            0x8020 | 0x8021 => Some(Self::E500),
            0x8023 | 0x8024 => Some(Self::E500mc),
            0x8040 => Some(Self::E6500),
            _ => None,
        }
    }

    pub(crate) fn fields(self) -> &'static [Field] {
        match self {
            Self::E6500 => &[EVENT],
            _ => &[EVENT, THRESHOLD, THRESHMUL],
        }
    }
}

/// Nothing is reset at load, since the registers belong to whoever has reserved them.
#[derive(Clone)]
pub(crate) struct Counters {
    pub(crate) registers: MonitorRegisters,
    pub(crate) model: Model,
}

impl CoreHardware for Counters {
    const WRAPS: bool = false;

    fn request(&self, config: &Config, excluded: Excluded, counters: Set) -> Option<CoreRequest> {
        let event = EVENT.get(config);
        let threshold = THRESHOLD.get(config) | (THRESHMUL.get(config) << 8);
        let counters = match (self.model, event) {
            (Model::E500 | Model::E500mc, 76..=81) => counters & THRESHOLD_COUNTERS,
            (Model::E500, ..128) | (Model::E500mc, ..256) | (Model::E6500, _) if threshold == 0 => {
                counters
            }
            _ => return None,
        };
        let bit = |bit, is_set| if is_set { bit } else { 0 };
        let control = (event << PMLCA_EVENT_SHIFT)
            | PMLCA_CONDITION_ENABLE
            | bit(PMLCA_FREEZE_IN_USER, excluded.user)
            | bit(PMLCA_FREEZE_IN_SUPERVISOR, excluded.kernel);
        Some(CoreRequest {
            control: [control, threshold],
            counters,
            shift: 0,
        })
    }

    fn counters(&self) -> Set {
        Set::span(0, if self.model == Model::E6500 { 6 } else { 4 })
    }

    fn freeze(&self) {
        self.registers.write::<PMGC0>(0, PMGC0_FREEZE_ALL);
    }

    /// An overflow does not freeze the counters, which would lose events until it is served.
    fn unfreeze(&self) {
        self.registers.write::<PMGC0>(0, PMGC0_INTERRUPT_ENABLE);
    }

    fn start(&self, counter: usize, request: &CoreRequest, value: u32) {
        let [control, threshold] = request.control;
        self.registers.write::<PMC>(counter, value);
        self.registers.write::<PMLCB>(counter, threshold);
        self.registers.write::<PMLCA>(counter, control);
    }

    /// Event zero is "nothing".
    fn stop(&self, counter: usize) {
        self.registers.write::<PMLCA>(counter, 0);
    }

    fn read(&self, counter: usize) -> u32 {
        self.registers.read::<PMC>(counter)
    }

    fn overflows(&self, counters: Set) -> Set {
        counters
            .filter(|&counter| self.read(counter) & PMC_OVERFLOW != 0)
            .collect()
    }

    /// The C driver enables the interrupt again each time, too.
    fn end_interrupt(&self) {
        self.unfreeze();
    }
}
