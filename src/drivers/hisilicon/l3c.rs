// SPDX-License-Identifier: GPL-2.0

//! The L3 cache's PMU.

use super::{
    counters::{update, update_byte, Counting, Layout, Version, BANK, EVENT},
    events,
};
use crate::{
    counting::{Config, Field, Request},
    rust::mmio::Registers,
};

pub(crate) const VERSION_REGISTER: usize = 0x1cf0;
pub(crate) const SIZE: usize = 0x1e40;

const OLD_CORES: Field = Field::new("tt_core_deprecated", 1, 0, 7);
const REQUEST_TYPE: Field = Field::new("tt_req", 1, 8, 10);
const SOURCE: Field = Field::new("datasrc_cfg", 1, 11, 15);
const SOURCE_SOCKET: Field = Field::new("datasrc_skt", 1, 16, 16);
const CORES: Field = Field::new("tt_core", 2, 0, 15);

const CONTROL: usize = 0x0408;
const CONTROL_BY_CORE: u32 = 1 << 20;
const CONTROL_BY_REQUEST: u32 = 1 << 31;
const CORE_MASK: usize = 0x1b04;
const TAG: usize = 0x1b20;
const TAG_BY_REQUEST: u32 = 0b0101;
const TAG_BY_CORE: u32 = 0b1001;
const TAG_REQUEST_SHIFT: u32 = 7;
const SOURCE_TYPES: usize = 0x1b48;
const SOURCE_CONTROL: usize = 0x1bf0;
const SOURCE_BY_SOCKET: u32 = 1 << 23;

/// A request's filter has the cores in its low half, then the request type and the socket bit.
/// The data source is each counter's own, and goes above the event's code.
fn decode_filters(config: &Config, request: &mut Request) -> Option<()> {
    let (cores, old_cores) = (CORES.get(config), OLD_CORES.get(config));
    request.event |= SOURCE.get(config) << 8;
    request.filter =
        cores | old_cores | (REQUEST_TYPE.get(config) << 16) | (SOURCE_SOCKET.get(config) << 19);
    (cores == 0 || old_cores == 0).then_some(())
}

fn apply_tags(bank: &Registers, _: usize, request: &Request) {
    let (cores, kind) = (request.filter & 0xffff, (request.filter >> 16) & 0b111);
    let choose = |by_core, by_request| if cores != 0 { by_core } else { 0 } | if kind != 0 { by_request } else { 0 };

    bank.write32(CORE_MASK, cores);
    let tag = choose(TAG_BY_CORE, TAG_BY_REQUEST) | (kind << TAG_REQUEST_SHIFT);
    update(
        bank,
        TAG,
        TAG_BY_CORE | TAG_BY_REQUEST | (0b111 << TAG_REQUEST_SHIFT),
        tag,
    );
    update(
        bank,
        CONTROL,
        CONTROL_BY_CORE | CONTROL_BY_REQUEST,
        choose(CONTROL_BY_CORE, CONTROL_BY_REQUEST),
    );
}

fn apply_tags_and_source(bank: &Registers, counter: usize, request: &Request) {
    apply_tags(bank, counter, request);
    update_byte(bank, SOURCE_TYPES, counter, request.event >> 8);
    update(
        bank,
        SOURCE_CONTROL,
        SOURCE_BY_SOCKET,
        (request.filter >> 19) * SOURCE_BY_SOCKET,
    );
}

pub(crate) const V1: Version = Version {
    layout: Layout {
        control: (CONTROL, 1 << 16),
        enable: 0x1c00,
        interrupt_mask: 0x0800,
        interrupt_status: 0x0808,
        interrupt_clear: 0x080c,
        counting: Counting::Packed {
            select: 0x1d00,
            values: 0x1e00,
        },
    },
    counters_per_bank: 8,
    width: 48,
    last_event: 0x59,
    fields: &[EVENT],
    events: &[events::L3C_V1],
    decode_filters,
    apply_filters: |_, _, _| {},
};

pub(crate) const V2: Version = Version {
    width: 64,
    last_event: 0xff,
    fields: &[EVENT, OLD_CORES, REQUEST_TYPE, SOURCE, SOURCE_SOCKET, CORES],
    events: &[events::L3C_V2],
    apply_filters: apply_tags_and_source,
    ..V1
};

pub(crate) const V3: Version = Version {
    fields: &[EVENT, BANK, OLD_CORES, REQUEST_TYPE, CORES],
    events: &[events::L3C_V3],
    apply_filters: apply_tags,
    ..V2
};
