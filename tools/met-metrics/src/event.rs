// SPDX-License-Identifier: GPL-2.0

//! Comparisons between the events of counters, and the sizes of events.

use crate::Catalog;
use met_model::{event::EventKey, matches_name, Counter, EventSpec};

/// The DDR reads and writes, whose size depends on the board.
const DDR_TRANSFERS: [&str; 4] = ["reads", "writes", "flux_rd", "flux_wr"];

pub(crate) fn is_core(counter: &Counter) -> bool {
    counter.scope.cpu().is_some()
}

/// Returns the normal form of `spec` on the PMU of `counter`.
pub(crate) fn make_key(spec: &EventSpec, counter: &Counter) -> EventKey {
    spec.to_key(&counter.pmu, is_core(counter))
}

/// Returns whether `counter` counts the event `key`, whatever its modifiers are.
fn counts_event(counter: &Counter, key: &EventKey) -> bool {
    key.fields == make_key(&counter.event, counter).fields
        || key.code.is_some() && key.code == counter.code
}

/// Returns whether two counters, which may be of different recordings, count the same event.
pub fn is_same_event(left: &Counter, right: &Counter) -> bool {
    let has_same_filters = left.event.modifiers.to_filters() == right.event.modifiers.to_filters();
    has_same_filters
        && match left.code.zip(right.code) {
            Some((left_code, right_code)) if left.pmu == right.pmu => left_code == right_code,
            _ => counts_event(right, &make_key(&left.event, left)),
        }
}

impl Catalog {
    /// Returns whether `counter` counts DDR reads or writes, which a bare
    /// `--bytes-per-event` sizes.
    pub fn is_ddr_transfer(counter: &Counter) -> bool {
        counter.pmu.contains("ddr") && {
            let key = make_key(&counter.event, counter);
            DDR_TRANSFERS
                .iter()
                .any(|&name| key.fields.contains_key(name))
        }
    }

    /// Returns whether `--bytes-per-event NAME=BYTES` applies to `counter`. `name` is a label or
    /// an event, with an optional `SCOPE/` before it.
    pub fn is_sized_by(counter: &Counter, name: &str) -> bool {
        let (is_in_scope, event) = match name.split_once('/') {
            Some((scope, event)) => (
                scope.eq_ignore_ascii_case(&counter.scope.to_string()),
                event,
            ),
            None => (true, name),
        };
        let is_event = |spec| counts_event(counter, &make_key(&spec, counter));
        matches_name(&counter.name, name)
            || is_in_scope && EventSpec::parse_formula_name(event).is_ok_and(is_event)
    }

    /// Returns how many bytes each event of `counter` moves, if the user has given that.
    pub fn get_event_size(&self, counter: &Counter) -> Option<u32> {
        let sizes = || self.sizes.iter().rev();
        let named = sizes().find(|(name, _)| {
            name.as_ref()
                .is_some_and(|name| Self::is_sized_by(counter, name))
        });
        let default = || sizes().find(|(name, _)| name.is_none() && Self::is_ddr_transfer(counter));
        named.or_else(default).map(|&(_, size_bytes)| size_bytes)
    }
}
