// SPDX-License-Identifier: GPL-2.0

//! A board that is known to lock its DSUs. A write fails the test.

use crate::{
    assert_exact,
    locked_dsu::{get_dsus, get_write_access},
};
use guest::{
    met,
    recorder::metctl_record,
    situations,
    system::{shell, try_shell},
    Event, Lab,
};
use models::control::Command;

const ADVICE: &str = "load met with dsu_writable=1";

#[test]
fn every_interface_refuses_dsu_events_and_names_the_parameter() {
    let lab = Lab::new();
    assert_eq!(get_write_access(&lab), ["denied", "denied"]);
    let dsu = lab.pmu("dsu_1");
    assert_eq!(
        Event::try_open(dsu, 0x11, None).err(),
        Some(libc::EOPNOTSUPP)
    );
    let lines = lab.log(ADVICE);
    assert!(
        lines.len() == 1 && lines[0].starts_with("met: dsu_1: "),
        "{lines:?}"
    );

    let output = try_shell("perf stat -e dsu/event=0x11/ true").unwrap_or_else(|output| output);
    assert!(output.contains("supported"), "{output}");
    // perf opens a bare `cycles` on the DSUs too. It must still count on the cores.
    let output = shell("perf stat -a -x, -e cycles true");
    assert!(
        output
            .lines()
            .any(|line| line.starts_with(char::is_numeric)),
        "{output}"
    );

    let (errno, cause) = met::refused("dsu", "l3d_cache");
    assert!(
        errno == libc::EOPNOTSUPP && cause.ends_with(ADVICE),
        "{errno}: {cause}"
    );
    for (options, status) in [("-e dsu/l3d_cache/", 1), ("-M bus", 1), ("", 0)] {
        let messages = metctl_record(&format!("{options} true"));
        assert!(
            messages.contains(ADVICE) && messages.ends_with(&format!("status {status}\n")),
            "{options}: {messages}"
        );
    }
    assert!(shell("metctl doctor").contains("production firmware locks the DSU"));
    assert_eq!(get_dsus(&lab).map(|dsu| dsu.ask(Command::Writes)), [0, 0]);
}

#[test]
fn dsu_writable_overrides_the_refusal() {
    let lab = Lab::with_writable_dsus();
    assert_eq!(get_write_access(&lab), ["allowed", "allowed"]);
    get_dsus(&lab).iter().for_each(|dsu| dsu.lock(false));
    assert_exact(&lab, get_dsus(&lab), situations::counter_overflows);
}
