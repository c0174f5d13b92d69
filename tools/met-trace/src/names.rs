// SPDX-License-Identifier: GPL-2.0

//! The labels of columns, and the names of events whose codes are unambiguous.

use met_model::{abi::parse::parse_number, to_printable};
use percent_encoding::{percent_decode_str, utf8_percent_encode, AsciiSet, CONTROLS};
use std::fmt::Display;

#[clippy::msrv = "1.85"]
#[path = "../../../src/drivers/dsu/events.rs"]
mod dsu_events;

type EventTable = &'static [(&'static str, u32)];

/// The bytes that would end a label in a header, or start an escape.
const RESERVED_BYTES: &AsciiSet = &CONTROLS.add(b' ').add(b',').add(b'%');

const DSU: &[EventTable] = &[dsu_events::COMMON, dsu_events::IMPLEMENTATION_DEFINED];
const DDR: &[EventTable] = &[&[("writes", 100), ("reads", 101)]];

/// MET gives the cycle counter the code 0xff.
const ARM_BASIC_EVENTS: EventTable = &[
    ("inst_retired", 0x08),
    ("cpu_cycles", 0x11),
    ("cpu_cycles", 0xff),
];

/// The other architected events that built-in metrics use.
const ARM_METRIC_EVENTS: EventTable = &[
    ("l1i_cache_refill", 0x01),
    ("l1d_cache_refill", 0x03),
    ("br_mis_pred", 0x10),
    ("l2d_cache_refill", 0x17),
    ("br_mis_pred_retired", 0x22),
    ("stall_frontend", 0x23),
    ("stall_backend", 0x24),
    ("l3d_cache_refill", 0x2a),
    ("l3d_cache", 0x2b),
];

/// Decodes a percent-encoded `label` of a header.
pub(crate) fn decode_label(label: &str) -> String {
    to_printable(&percent_decode_str(label).collect::<Vec<_>>())
}

/// Percent-encodes `label` for a header.
pub(crate) fn encode_label(label: &str) -> impl Display + '_ {
    utf8_percent_encode(label, RESERVED_BYTES)
}

fn strip_instance_number(name: &str) -> &str {
    name.trim_end_matches(|last: char| last.is_ascii_digit() || last == '_')
}

fn find_in_tables(tables: &[EventTable], code: u64) -> Option<&'static str> {
    let mut events = tables.iter().copied().flatten();
    events.find_map(|&(name, known)| (code == u64::from(known)).then_some(name))
}

/// Returns the name of the event if `label` is a known code in `scope`, and otherwise `label`.
pub(crate) fn resolve_label(label: &str, scope: &str) -> String {
    let tables = match strip_instance_number(scope) {
        "dsu" | "arm_dsu" => DSU,
        "ddr" => DDR,
        "cpu" => &[ARM_BASIC_EVENTS],
        _ => &[],
    };
    let code = parse_number(label.strip_prefix("event=").unwrap_or(label));
    let name = code.and_then(|code| find_in_tables(tables, code));
    name.unwrap_or(label).into()
}

/// Returns the name of the event with `code` on `pmu`, for recordings without metadata.
pub(crate) fn find_event_name(code: u64, pmu: &str) -> Option<&'static str> {
    match strip_instance_number(pmu) {
        "dsu" | "arm_dsu" => find_in_tables(DSU, code),
        name if name == "ddr" || name.starts_with("mrvl_ddr_pmu") => find_in_tables(DDR, code),
        name if name.starts_with("armv") => {
            find_in_tables(&[ARM_BASIC_EVENTS, ARM_METRIC_EVENTS], code)
        }
        _ => None,
    }
}
