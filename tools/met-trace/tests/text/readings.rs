// SPDX-License-Identifier: GPL-2.0

//! Groups, rotation, lost data and suspend in version 2 of the format.

use crate::read_records;
use met_model::RecordFilter;
use std::fmt::Write;

/// Writes the lines of one selection with a period of 10 ms. All times are in ms.
struct Selection {
    /// The `pmu=`, `owner=`, `events=` and `turns=` fields.
    fields: String,
    pmu: &'static str,
    since_ms: u64,
    end_ms: u64,
    line_number: u64,
    /// How far the trace clock is behind the boot clock.
    clock_offset_ms: u64,
}

impl Selection {
    fn new(pmu: &'static str, event: &str, group_count: u32, since_ms: u64) -> Self {
        Self {
            fields: format!("pmu={pmu} owner={pmu} events={event} turns={group_count}"),
            pmu,
            since_ms,
            end_ms: since_ms,
            line_number: 0,
            clock_offset_ms: 0,
        }
    }

    /// Returns the header and the sample of the next line.
    fn format_line(&mut self, interval_ms: u64, skipped_count: u64) -> String {
        (self.end_ms, self.line_number) = (self.end_ms + interval_ms, self.line_number + 1);
        let prefix = format_prefix(self.end_ms - self.clock_offset_ms);
        format!(
            "{prefix}met_header: device=x cpu=0 period_ns=10000000 {} version=2 prefixed=1 \
             since_ns={}000000 line={} end_ns={}000000 interval_ns={interval_ms}000000 \
             skipped={skipped_count} after=0\n{prefix}mp_pmu: {}: 1\n",
            self.fields, self.since_ms, self.line_number, self.end_ms, self.pmu
        )
    }
}

fn format_prefix(time_ms: u64) -> String {
    format!(
        "          <idle>-0       [000] d.h2. {:5}.{:03}000: ",
        time_ms / 1000,
        time_ms % 1000
    )
}

/// Returns the descriptions of the records of `text`, but for readings of one period.
fn read_irregular_records(text: &str) -> Vec<String> {
    let (mut records, _) = read_records(text, RecordFilter::default());
    records.retain(|record| !record.ends_with("enabled=Some(10.0) rotation=0"));
    records
}

/// Returns a recording of two PMUs, whose lines have these intervals and skipped tick counts.
fn format_two_pmus(lines: &[(u64, u64)]) -> String {
    let mut selections = ["a_0", "a_1"].map(|pmu| Selection::new(pmu, "e", 1, 1000));
    let mut text = String::new();
    for &(interval_ms, skipped_count) in lines {
        text.extend(
            selections
                .iter_mut()
                .map(|it| it.format_line(interval_ms, skipped_count)),
        );
    }
    text
}

#[test]
fn a_suspend_is_emitted_once_and_its_readings_give_no_rate() {
    for suspend_ms in [60, 2000] {
        let text = format_two_pmus(&[(10, 0), (suspend_ms + 10, 0), (10, 0), (10, 0), (10, 0)]);
        let expected = [
            format!("suspend 1015..{}", 1015 + suspend_ms),
            format!(
                "reading group=0 end={} enabled=None rotation=0",
                1020 + suspend_ms
            ),
            format!(
                "reading group=1 end={} enabled=None rotation=0",
                1020 + suspend_ms
            ),
        ];
        assert_eq!(read_irregular_records(&text), expected);
    }
}

#[test]
fn late_and_skipped_ticks_are_no_suspend() {
    for lines in [
        &[(10, 0), (105, 0), (1, 8), (4, 0), (10, 0), (10, 0), (10, 0)][..],
        &[(10, 0), (2000, 199), (10, 0), (10, 0), (10, 0)],
        &[(10, 0), (60, 0), (10, 0), (10, 0), (10, 0)],
        &[(10, 0), (105, 0)],
    ] {
        let (records, _) = read_records(&format_two_pmus(lines), RecordFilter::default());
        assert_eq!(records.len(), 2 * lines.len(), "{records:#?}");
        assert!(
            records.iter().all(|record| record.contains("enabled=Some")),
            "{records:#?}"
        );
    }
}

#[test]
fn a_suspend_that_the_trace_clock_omits_has_no_record() {
    let mut selection = Selection::new("a_0", "e", 1, 5000);
    let mut text = selection.format_line(10, 0);
    selection.clock_offset_ms = 2000;
    text.extend([selection.format_line(2010, 0), selection.format_line(10, 0)]);
    assert_eq!(
        read_irregular_records(&text),
        ["reading group=0 end=5020 enabled=None rotation=0"]
    );
}

#[test]
fn a_silence_in_suspend_is_not_lost_data() {
    let before = Selection::new("a_0", "e", 1, 1000).format_line(10, 0);
    let after = Selection::new("a_0", "e", 1, 3020).format_line(10, 0);
    assert_eq!(
        read_irregular_records(&format!("{before}{after}")),
        ["lost 1010..3020"]
    );
    let text = format!("{before}# metctl-suspend: 1015000000 3015000000\n{after}");
    assert_eq!(read_irregular_records(&text), ["suspend 1015..3015"]);
}

#[test]
fn restarted_selections_reuse_their_groups() {
    let format_line = |index: u64| {
        Selection::new("a_0", ["e", "f"][index as usize % 2], 2, 1000 + 11 * index)
            .format_line(10, 0)
    };
    let (records, contents) = read_records(
        &String::from_iter((0..100).map(format_line)),
        RecordFilter::default(),
    );
    assert_eq!(contents.registry.groups.len(), 2);
    assert!(contents
        .registry
        .counters
        .iter()
        .all(|counter| counter.is_multiplexed));
    assert_eq!(
        records[99],
        "reading group=1 end=2099 enabled=Some(10.0) rotation=1"
    );
}

#[test]
fn gaps_and_lost_data_are_no_rotation() {
    let before = Selection::new("a_0", "e", 2, 1000).format_line(10, 0);
    let mut selection = Selection::new("a_0", "f", 2, 1050);
    let (first, second) = (selection.format_line(10, 0), selection.format_line(10, 0));
    assert_eq!(
        read_irregular_records(&format!("{before}{second}")),
        ["lost 1010..1060"]
    );

    let mut text = before + &format_prefix(1010);
    write!(
        text,
        "met_gap: device=x pmu=a_0 cpu=0 owner=a_0 reason=offline\n{first}"
    )
    .unwrap();
    assert_eq!(read_irregular_records(&text), ["gap a_0 1010 offline"]);
}
