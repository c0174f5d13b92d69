// SPDX-License-Identifier: GPL-2.0

//! The DDR controller's PMU.

use super::{
    counters::{Counting, Layout, Version, EVENT},
    events,
};
use crate::counting::Field;

pub(crate) const VERSION_REGISTER: usize = 0x710;

/// The bytes that a version's registers span.
pub(crate) const fn size(version: &Version) -> usize {
    if matches!(version.layout.counting, Counting::Fixed(_)) {
        VERSION_REGISTER + 4
    } else {
        0xea4
    }
}

pub(crate) const V1: Version = Version {
    layout: Layout {
        control: (0x010, 1 << 1),
        enable: 0x6c0,
        interrupt_mask: 0x6c8,
        interrupt_status: 0x6cc,
        interrupt_clear: 0x6d0,
        counting: Counting::Fixed(&[0x380, 0x384, 0x388, 0x38c, 0x3c0, 0x3c4, 0x3cc, 0x3d0]),
    },
    counters_per_bank: 8,
    width: 32,
    last_event: 7,
    fields: &[Field::new("event", 0, 0, 4)],
    events: &[events::DDRC_V1],
    decode_filters: |_, _| Some(()),
    apply_filters: |_, _, _| {},
};

pub(crate) const V2: Version = Version {
    layout: Layout {
        control: (0xea0, 1),
        enable: 0xe70,
        interrupt_mask: 0x528,
        interrupt_status: 0x52c,
        interrupt_clear: 0x530,
        counting: Counting::Spread {
            select: 0xe74,
            values: 0xe00,
        },
    },
    width: 48,
    last_event: 0xff,
    fields: &[EVENT],
    events: &[events::DDRC_V2],
    ..V1
};

pub(crate) const V3: Version = Version {
    layout: Layout {
        interrupt_mask: 0x534,
        interrupt_status: 0x538,
        interrupt_clear: 0x53c,
        ..V2.layout
    },
    ..V2
};
