// SPDX-License-Identifier: GPL-2.0

//! The perf tool, and what is particular to the DSU and CN10K.

use crate::assert_near;
use guest::{
    lab::try_insmod,
    met,
    perf::attr,
    situations::{count, DDR_READS},
    system::{
        armed_timers, interrupt_count, on_cpu, read, shell, sleep_ms, try_shell, try_write, write,
    },
    trace::Trace,
    Driver, Event, Lab,
};
use models::control::Command;

const POLL_PERIOD: &str = "/sys/module/met/parameters/poll_period_sec";

/// The counts that `perf stat` prints for events, around a command.
pub fn perf_stat(events: &str, command: &str) -> Vec<String> {
    shell(&format!(
        "perf stat -x';' -o /tmp/stat -e '{events}' -- sh -c '{command}'"
    ));
    let rows = read("/tmp/stat");
    rows.lines()
        .filter(|row| row.contains(';'))
        .map(|row| row.split(';').next().unwrap().to_owned())
        .collect()
}

#[test]
fn the_four_commands_work() {
    let lab = Lab::idle();
    lab.pmus
        .iter()
        .for_each(|pmu| pmu.set_rate(if pmu.is_dsu() { 0x11 } else { DDR_READS }, 1_000_000));
    lab.pmu("dsu_0").set_rate(0x2b, 0x1234 * 1000);

    shell("insmod met.ko");
    let start = std::time::Instant::now();
    let stat = shell("perf stat -e dsu/event=0x11/ sleep 1");
    let row = stat
        .lines()
        .find(|row| row.contains("dsu/event=0x11/"))
        .expect(&stat);
    let count: u128 = row.split_whitespace().next().unwrap().parse().unwrap();
    assert!(
        (2_000_000..=2 * start.elapsed().as_micros()).contains(&count),
        "{stat}"
    );

    shell(
        "echo l3d_cache,l3d_cache_refill > /sys/kernel/met/dsu; echo reads > /sys/kernel/met/ddr",
    );
    let report =
        shell("cd /tmp; trace-cmd record -e met sleep 1 >/dev/null 2>&1 && trace-cmd report");
    let trace = Trace::parse(&report);
    assert_eq!(trace.0[0].event, "met_header", "{report}");
    let samples = trace.of("mp_dsu").samples("dsu_0");
    assert!(samples.count() >= 1000);
    assert_near(samples.sums()[0], 0x1234 * samples.count() as i64, 1);
    assert_near(
        trace.of("mp_ddr").samples("ddr_1").sums()[0],
        1000 * samples.count() as i64,
        1,
    );
    assert_eq!(armed_timers_after_lingering(), 0);
}

fn armed_timers_after_lingering() -> usize {
    sleep_ms(200);
    armed_timers()
}

#[test]
fn perf_stat_is_exact_by_name_by_alias_and_in_groups() {
    let lab = Lab::new();
    let work = "board inject dsu_0 0x2b 1000; board inject dsu_1 0x2b 234; board inject dsu_1 0x60 5; board inject ddr_1 101 77";
    let alias = format!("{}/ddr_ddr_reads/", lab.pmu("ddr_1").upstream_name());
    let events = format!("dsu/l3d_cache/,arm_dsu_1/l3d_cache/,{{dsu_1/bus_access_rd/,dsu_1/event=0x2b/}},ddr/reads/,{alias}");
    assert_eq!(
        perf_stat(&events, work),
        ["1234", "234", "5", "234", "77", "77"]
    );
}

#[test]
fn perf_record_samples_a_group_that_the_clock_leads() {
    let _lab = Lab::new();
    let script = shell(
        "cd /tmp; perf record -q -o perf.data -C 0 -c 1000000 -e '{cpu-clock,dsu_0/l3d_cache/}:S' -- \
         taskset -c 0 sh -c 'board inject dsu_0 0x2b 4242; timeout 0.05 yes >/dev/null; true' && perf script -F event,period",
    );
    let counts = script
        .lines()
        .filter(|row| row.contains("l3d_cache"))
        .map(|row| row.split_whitespace().next().unwrap());
    assert_eq!(
        counts
            .map(|count| count.parse::<u64>().unwrap())
            .sum::<u64>(),
        4242,
        "{script}"
    );
}

#[test]
fn plain_cycles_behave_as_with_the_c_driver() {
    let lab = Lab::idle();
    let behaviour = |driver| {
        lab.load(driver);
        let names = |output: Result<String, String>| {
            let is_ok = output.is_ok();
            let text = output.unwrap_or_else(|text| text).replace("arm_dsu", "dsu");
            (
                is_ok,
                text.lines()
                    .map(|row| row.split(';').nth(2).unwrap_or(row).to_owned())
                    .collect::<Vec<_>>(),
            )
        };
        let commands = [
            "perf stat -x';' -e cycles true",
            "perf stat -x';' -a -e cycles true",
            "cd /tmp; perf record -q -o perf.data -e cycles true && perf evlist",
        ];
        let behaviour = commands.map(|command| names(try_shell(command)));
        lab.unload();
        behaviour
    };
    let theirs = behaviour(Driver::Upstream);
    assert!(theirs[0].0 && !theirs[0].1.is_empty());
    assert_eq!(behaviour(Driver::Met), theirs);
}

#[test]
fn perfs_own_tests_of_pmu_names_and_formats_pass() {
    let _lab = Lab::new();
    for test in [
        "PMU event names",
        "Parsing of all PMU events from sysfs",
        "Parsing of aliased events from sysfs",
    ] {
        let output = shell(&format!("perf test --dont-fork '{test}'"));
        let row = output
            .lines()
            .rfind(|row| row.contains(test))
            .expect(&output);
        assert!(row.trim_end().ends_with("Ok"), "{output}");
    }
}

#[test]
fn codes_that_the_hardware_lacks_are_refused() {
    let lab = Lab::new();
    let refusal = |name, code| Event::try_open(lab.pmu(name), code, None).err();
    for code in [0, 0x08, 0x1e, 0x3f, 0x1_0000] {
        assert_eq!(refusal("dsu_0", code), Some(libc::ENOENT), "{code:#x}");
    }
    for code in [0, 28, 36, 56, 99, 102, 0x165] {
        assert_eq!(refusal("ddr_0", code), Some(libc::ENOENT), "{code:#x}");
    }
    assert_eq!(
        perf_stat("dsu_0/event=8/,ddr_0/reads/", "true"),
        ["<not supported>", "0"]
    );

    let dsu = lab.pmu("dsu_0");
    let outcome = count(dsu, 0xffff, || dsu.inject(0xffff, 9));
    assert_eq!(outcome.counted, 9);
    assert_eq!(
        Event::open_raw(attr(dsu.perf_type(), [0x11, 0, 0]), -1, 2, None).err(),
        Some(libc::EINVAL)
    );
}

#[test]
fn fixed_counters_come_on_top_of_the_programmable_ones() {
    let lab = Lab::new();
    for (pmu, fixed) in [
        (lab.pmu("dsu_1"), &[0x11][..]),
        (lab.pmu("ddr_1"), &[100, 101]),
    ] {
        let events = [&pmu.kind().events()[..pmu.kind().counters()], fixed].concat();
        let group = Event::group(pmu, &events);
        events.iter().for_each(|&event| pmu.inject(event, event));
        assert_eq!(group[0].group_counts(), events);
    }
}

#[test]
fn low_power_entries_are_counted_for_all_four_ranks() {
    let lab = Lab::new();
    let pmu = lab.pmu("ddr_0");
    for first in [27, 31, 35] {
        assert_eq!(
            count(pmu, first, || (first - 1..first + 5)
                .for_each(|signal| pmu.inject(signal, 1)))
            .counted,
            4
        );
    }
}

#[test]
fn the_overflow_interrupt_catches_a_whole_lap() {
    let lab = Lab::new();
    let (pmu, before) = (lab.pmu("dsu_1"), interrupt_count("met-dsu"));
    let outcome = count(pmu, 0x2b, || {
        for _ in 0..5 {
            pmu.inject(0x2b, (1 << 32) + 5);
            sleep_ms(1);
        }
    });
    assert_eq!(outcome.counted, outcome.truth);
    assert!(interrupt_count("met-dsu") >= before + 4);
}

#[test]
fn a_late_interrupt_counts_its_wrap_once() {
    let lab = Lab::new();
    let pmu = lab.pmu("dsu_0");
    let counter = Event::open(pmu, 0x2b);
    pmu.mute_interrupt(true);
    for _ in 0..3 {
        pmu.inject(0x2b, 0x7000_0000);
        assert_eq!(counter.count(), pmu.total(0x2b));
    }
    pmu.mute_interrupt(false);
    sleep_ms(200);
    assert_eq!(counter.count(), pmu.total(0x2b));
}

#[test]
fn the_poller_runs_only_while_something_counts_and_follows_its_parameter() {
    let lab = Lab::new();
    let pmu = lab.pmu("ddr_0");
    assert_eq!((read(POLL_PERIOD), armed_timers()), ("100".into(), 0));
    assert_eq!(try_write(POLL_PERIOD, "0\n"), Err(libc::EINVAL));

    let counter = Event::open(pmu, DDR_READS);
    let accesses_in = |ms| {
        let before = pmu.ask(Command::Accesses);
        sleep_ms(ms);
        pmu.ask(Command::Accesses) - before
    };
    assert_eq!((armed_timers(), accesses_in(3000)), (1, 0));
    write(POLL_PERIOD, 1);
    // Each poll checks that the hardware is ready, and reads the counter.
    assert_eq!(accesses_in(3500), 2 * 3);
    counter.enable(false);
    // A timer this short is left to run out.
    assert_eq!((accesses_in(3000), armed_timers()), (0, 0));

    drop(counter);
    lab.unload();
    assert_eq!(try_insmod("met", "poll_period_sec=0"), Err(libc::EINVAL));
}

#[test]
fn a_frozen_counter_is_reported() {
    let lab = Lab::new();
    let pmu = lab.pmu("ddr_0");
    let trace = met::record_on(pmu, &[1], || {
        pmu.inject(1, 1 << 49);
        sleep_ms(5);
        pmu.inject(1, 7);
    });
    assert_eq!(
        (trace.gaps("ddr_0"), trace.samples("ddr_0").sums()),
        (vec!["saturated".into()], vec![7])
    );
    assert_eq!(
        lab.log("ddr_0: counts are missing: a counter was full")
            .len(),
        1
    );
}

#[test]
fn the_losses_of_one_pmu_do_not_hide_those_of_another() {
    let lab = Lab::new();
    for name in ["ddr_0"; 14].into_iter().chain(["ddr_1"]) {
        let counter = Event::open(lab.pmu(name), DDR_READS);
        lab.pmu(name).reset();
        drop(counter);
    }
    let lines =
        ["ddr_0", "ddr_1"].map(|name| lab.log(&format!("{name}: counts are missing")).len());
    assert_eq!(lines, [10, 1]);
}

#[test]
fn cn10k_halts_for_a_few_accesses_and_not_at_all_when_a_user_leaves() {
    let lab = Lab::new();
    let pmu = lab.pmu("ddr_0");
    let mut users: Vec<_> = (1..=8).map(|event| Event::open(pmu, event)).collect();
    pmu.set_rate(1, 1_000_000_000);
    users.truncate(1);
    pmu.set_rate(1, 0);
    assert_eq!(users[0].count(), pmu.total(1));

    users.extend((9..=24).map(|event| Event::open(pmu, event)));
    sleep_ms(100);
    // A read or a write for each counter, and the start.
    assert!(
        pmu.ask(Command::LongestHalt) <= 9,
        "{}",
        pmu.ask(Command::LongestHalt)
    );
}

#[test]
fn reading_a_ddr_channel_from_another_cpu_needs_no_ipi() {
    let lab = Lab::new();
    let calls_to_cpu0 = || {
        let table = read("/proc/interrupts");
        let row = table
            .lines()
            .find(|row| row.contains("Function call"))
            .unwrap();
        row.split_whitespace()
            .nth(1)
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    let calls_for = |name| {
        let (pmu, before) = (lab.pmu(name), calls_to_cpu0());
        let counter = Event::open(pmu, pmu.event());
        pmu.inject(pmu.event(), 3);
        on_cpu(1, || (0..500).for_each(|_| assert_eq!(counter.count(), 3)));
        calls_to_cpu0() - before
    };
    assert!(calls_for("ddr_0") < 50);
    assert!(calls_for("dsu_0") >= 250);
}

#[test]
fn loaded_but_unused_it_has_no_timer_no_interrupt_and_no_register_access() {
    let lab = Lab::new();
    met::set("dsu", "l3d_cache");
    let activity = || {
        (
            interrupt_count("met-dsu"),
            lab.pmus
                .iter()
                .map(|pmu| pmu.ask(Command::Accesses))
                .sum::<u64>(),
        )
    };
    lab.pmus
        .iter()
        .for_each(|pmu| pmu.set_rate(pmu.event(), pmu.kind().top_rate()));
    let before = activity();
    sleep_ms(3000);
    assert_eq!((activity(), armed_timers()), (before, 0));
}
