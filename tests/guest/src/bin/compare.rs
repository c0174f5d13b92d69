// SPDX-License-Identifier: GPL-2.0

//! Prints the manual's table of difficult situations, with this module and with the C drivers.

use guest::{
    lab::Driver,
    situations::{self as s, Outcome},
    system::set_online,
    Lab, Pmu,
};
use models::control::Command;

type Situation = fn(&Lab, &Pmu) -> Outcome;

const SITUATIONS: &[(&str, &str, Situation)] = &[
    ("Nothing special", "dsu_0", s::ordinary),
    ("Nothing special", "ddr_0", s::ordinary),
    (
        "Other users come and go",
        "ddr_0",
        s::other_users_come_and_go,
    ),
    (
        "The same, while events go on",
        "dsu_0",
        s::other_users_come_and_go_under_load,
    ),
    (
        "A second user of a fixed counter",
        "ddr_0",
        s::second_user_of_the_same_event,
    ),
    (
        "Twenty users of one event",
        "dsu_0",
        s::twenty_users_of_the_same_event,
    ),
    ("Wraps at the top rate", "dsu_0", s::top_rate),
    (
        "Wraps, and no interrupt comes",
        "dsu_0",
        s::interrupt_never_comes,
    ),
    ("A counter would fill up", "ddr_0", s::counter_overflows),
    ("A fixed counter wraps", "ddr_0", s::fixed_counter_wraps),
    ("The home CPU goes offline", "dsu_1", s::home_cpu_leaves),
    (
        "The cluster leaves and returns",
        "dsu_1",
        s::all_its_cpus_leave_and_return,
    ),
    (
        "The cluster powers down in idle",
        "dsu_1",
        s::cluster_powers_down_in_idle,
    ),
    ("Suspend to RAM", "dsu_0", s::suspend_to_ram),
    ("Suspend to RAM", "ddr_0", s::suspend_to_ram),
    ("A reset without warning", "dsu_0", s::reset_without_warning),
];

/// Something that happens to the board before the driver is loaded.
type Prelude = fn(&Pmu);

const PRELUDES: &[(&str, &str, Prelude)] = &[
    ("The cluster is offline at load", "dsu_1", |_| {
        set_online([2, 3], false)
    }),
    ("Firmware left counters running", "dsu_0", |pmu| {
        _ = pmu.ask(Command::Soil)
    }),
];

fn print_row(title: &str, name: &str, prelude: Prelude, situation: Situation) {
    let [ours, theirs] = [Driver::Met, Driver::Upstream].map(|driver| {
        let lab = Lab::idle();
        prelude(lab.pmu(name));
        lab.load(driver);
        set_online(0..4, true);
        situation(&lab, lab.pmu(name))
    });
    // Where events happen at a rate, the truth depends on how long each driver takes.
    let error = |outcome: Outcome| match i128::from(outcome.counted) - i128::from(outcome.truth) {
        0 => "exact".into(),
        error => format!("{error:+}"),
    };
    println!(
        "{title:<33} {:<4} {:>16} {:>6} {:>21}",
        name[..3].to_uppercase(),
        theirs.truth,
        error(ours),
        error(theirs)
    );
}

fn main() {
    let rule = [33, 4, 16, 6, 21].map(|width| "=".repeat(width)).join(" ");
    println!(
        "{rule}\n{:<33} {:<4} {:>16} {:>6} {:>21}\n{rule}",
        "Situation", "PMU", "Truth", "met", "C driver"
    );
    SITUATIONS
        .iter()
        .for_each(|&(title, name, situation)| print_row(title, name, |_| {}, situation));
    PRELUDES
        .iter()
        .for_each(|&(title, name, prelude)| print_row(title, name, prelude, s::ordinary));
    println!("{rule}");
}
