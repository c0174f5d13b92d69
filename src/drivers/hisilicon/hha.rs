// SPDX-License-Identifier: GPL-2.0

//! The PMU of the Hydra Home Agent, which keeps the caches coherent.

use super::{
    counters::{update, Counting, Layout, Version, EVENT},
    events,
};
use crate::{
    counting::{Config, Field, Request},
    rust::mmio::Registers,
};

pub(crate) const VERSION_REGISTER: usize = 0x1cf0;
pub(crate) const SIZE: usize = 0x1f80;

const SOURCE_ID: Field = Field::new("srcid_cmd", 1, 0, 10);
const SOURCE_MASK: Field = Field::new("srcid_msk", 1, 11, 21);
const TAGGED: Field = Field::new("tracetag_en", 1, 22, 22);
const SOURCE_SOCKET: Field = Field::new("datasrc_skt", 1, 23, 23);

const SOURCE_ID_CONTROL: usize = 0x1e08;
const SOURCE_CONTROL: usize = 0x1bf0;
const SOURCE_BY_SOCKET: u32 = 1 << 23;

/// The value of `SOURCE_ID_CONTROL`, which leaves bit 0 free for the socket filter.
const fn source_id_control(id: u32, mask: u32, tagged: u32) -> u32 {
    (((id != 0) as u32) << 2) | (id << 6) | (mask << 20) | (tagged << 31)
}

fn decode_filters(config: &Config, request: &mut Request) -> Option<()> {
    let (id, mask) = (SOURCE_ID.get(config), SOURCE_MASK.get(config));
    request.filter = source_id_control(id, mask, TAGGED.get(config)) | SOURCE_SOCKET.get(config);
    // Without an ID the filter is off, so a mask alone would count everything.
    (id != 0 || mask == 0).then_some(())
}

fn apply_filters(bank: &Registers, _: usize, request: &Request) {
    update(
        bank,
        SOURCE_ID_CONTROL,
        source_id_control(0x7ff, 0x7ff, 1),
        request.filter,
    );
    update(
        bank,
        SOURCE_CONTROL,
        SOURCE_BY_SOCKET,
        (request.filter & 1) * SOURCE_BY_SOCKET,
    );
}

pub(crate) const V1: Version = Version {
    layout: Layout {
        control: (0x1e00, 1),
        enable: 0x1e04,
        interrupt_mask: 0x0804,
        interrupt_status: 0x0808,
        interrupt_clear: 0x080c,
        counting: Counting::Packed {
            select: 0x1e80,
            values: 0x1f00,
        },
    },
    counters_per_bank: 16,
    width: 48,
    last_event: 0x65,
    fields: &[EVENT],
    events: &[events::HHA_V1],
    decode_filters,
    apply_filters: |_, _, _| {},
};

pub(crate) const V2: Version = Version {
    counters_per_bank: 8,
    width: 64,
    last_event: 0xff,
    fields: &[EVENT, SOURCE_ID, SOURCE_MASK, TAGGED, SOURCE_SOCKET],
    events: &[events::HHA_V2],
    apply_filters,
    ..V1
};
