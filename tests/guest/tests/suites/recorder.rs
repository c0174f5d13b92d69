// SPDX-License-Identifier: GPL-2.0

//! `metctl record` and `/dev/met`, with other users, hotplug, suspend and invalid commands.

use crate::assert_near;
use guest::{
    lab::try_rmmod,
    met::{record, set},
    recorder::{metctl_record, open_device, Background},
    report::Report,
    system::{armed_timers, as_nobody, errno, read, set_online, shell, sleep_ms, suspend, write},
    Driver, Event, Lab,
};
use std::{
    collections::BTreeSet,
    io::{Read, Write},
    os::unix::process::CommandExt,
    process::Command,
};

const ACCESSES: &str = "dsu_0/l3d_cache";
const FILE: &str = "/tmp/met.trace";
const RATE: u64 = 100_000_000;

#[test]
fn eight_recorders_are_exact_beside_perf_and_a_met_run() {
    for driver in [Driver::Met, Driver::Upstream] {
        let lab = Lab::with(driver);
        if driver == Driver::Upstream {
            lab.load(Driver::Met);
        }
        let (dsu, ddr) = (lab.pmu("dsu_1"), lab.pmu("ddr_0"));
        let rates = [1, 7, 100, 333, 1000, 1001, 5000, 20_000];
        let recorders = rates.map(|rate| {
            let extra_event = if rate % 2 == 0 { ",ddr_ddr_reads" } else { "" };
            Background::start(
                &rate.to_string(),
                &format!("--rate {rate} -e dsu/l3d_cache/,cycles{extra_event}"),
            )
        });
        let perf = Event::open(dsu, 0x2b);
        set("dsu", "l3d_cache");
        set("sample_rate", 250);
        let before = dsu.total(0x2b);
        let met_trace = record(|| {
            dsu.set_rate(0x2b, RATE);
            sleep_ms(200);
            dsu.set_rate(0x2b, 0);
        });
        let expected_total = dsu.total(0x2b) - before;
        assert_eq!(
            [met_trace.samples(&dsu.name()).sums()[0], perf.count()],
            [expected_total; 2]
        );
        assert_eq!(met_trace.of("mp_pmu").count(), 0);

        // The last line of a MET script.
        set("run", -1);
        dsu.inject(0x2b, 9000);
        ddr.inject(101, 77);
        for (recorder, rate) in recorders.into_iter().zip(rates).rev() {
            let (report, messages) = recorder.finish();
            let name = format!("{}/l3d_cache", dsu.name());
            assert_eq!(report.total(&name), expected_total + 9000, "{rate} Hz");
            assert!(!report.is_incomplete(), "{report}");
            assert!(messages.contains(" samples, "), "{messages}");
            assert_eq!(
                report.list("counters").len(),
                if rate % 2 == 0 { 8 } else { 6 }
            );
            if rate % 2 == 0 {
                assert_eq!(report.total(&format!("{}/ddr_ddr_reads", ddr.name())), 77);
            }
            let ticks = report.0["seconds"].as_f64().unwrap() * f64::from(rate);
            let samples = report.counter(&name)["samples"].as_f64().unwrap();
            assert!(
                (samples - ticks).abs() < 2.0 + ticks / 50.0,
                "{rate} Hz: {report}"
            );
        }
    }
}

#[test]
fn a_stopped_reader_loses_resolution_and_no_count() {
    let lab = Lab::new();
    let pmu = lab.pmu("dsu_0");
    let recorder = Background::start(
        "stopped",
        "--rate 50000 -e dsu/l3d_cache/,dsu/l3d_cache_wb/,ddr/reads/",
    );
    pmu.set_rate(0x2b, RATE);
    recorder.signal("STOP");
    sleep_ms(1000);
    recorder.signal("CONT");
    sleep_ms(50);
    pmu.set_rate(0x2b, 0);
    let (report, messages) = recorder.finish();
    assert_eq!(report.total(ACCESSES), pmu.total(0x2b));
    assert!(
        report.0["skipped_ticks"].as_u64() > Some(10_000) && !report.is_incomplete(),
        "{report}"
    );
    assert!(
        messages.contains("the output cannot keep up") && messages.contains("ticks merged"),
        "{messages}"
    );
}

#[test]
fn counts_and_rates_hold_through_hotplug_and_suspend() {
    let lab = Lab::new();
    let pmu = lab.pmu("dsu_0");
    lab.pmu("ddr_0").set_rate(101, RATE);
    let recorder = Background::start("moves", "-e dsu/l3d_cache/,ddr/reads/,cycles");
    for cpu in [0, 1, 0] {
        pmu.inject(0x2b, 1000);
        set_online([cpu], false);
        pmu.inject(0x2b, 10);
        sleep_ms(20);
        set_online([cpu], true);
    }
    suspend("s2idle");
    pmu.inject(0x2b, 4);
    let (report, _) = recorder.finish();
    assert_eq!(report.total(ACCESSES), 3034);
    report.assert_rate("ddr_0/reads", RATE);
    assert!(
        report.total("ddr_0/reads") > RATE && report.list("holes").is_empty(),
        "{report}"
    );
    let gaps = report
        .list("gaps")
        .iter()
        .map(|gap| format!("{} {}", gap["pmu"], gap["reason"]));
    let expected = [0, 1, 0].map(|cpu| format!(r#""cpu{cpu}" "offline""#));
    assert_eq!(gaps.collect::<Vec<_>>(), expected);

    // As text it has the same totals and rates.
    let text = Report::of_output("metctl report --text /tmp/moves 2>/dev/null");
    for counter in report.list("counters") {
        let name = counter["name"].as_str().unwrap();
        assert_eq!(text.total(name), report.total(name));
    }
    text.assert_rate("ddr_0/reads", RATE);
    assert_eq!(
        [text.list("gaps").len(), text.list("holes").len()],
        [3, 0],
        "{text}"
    );

    let recorder = Background::start("deep", "-e dsu/l3d_cache/");
    pmu.inject(0x2b, 1000);
    suspend("deep");
    pmu.inject(0x2b, 200);
    sleep_ms(5);
    pmu.reset();
    sleep_ms(5);
    let (report, messages) = recorder.finish();
    assert!(messages.ends_with(" gaps\n"), "{messages}");
    assert_eq!(report.total(ACCESSES), 1200);
    assert!(
        report.0["gaps"].to_string().contains("reset") && report.is_incomplete(),
        "{report}"
    );
}

#[test]
fn it_takes_the_right_to_count_system_wide() {
    let lab = Lab::new();
    let as_user = |prepare: fn() -> std::io::Result<()>| {
        let mut command = Command::new("metctl");
        command.args([
            "record",
            "-o",
            "/tmp/users",
            "-e",
            "dsu/l3d_cache/",
            "--duration",
            "0.05",
        ]);
        // SAFETY: It makes only system calls.
        let output = unsafe { command.pre_exec(prepare) }.output().unwrap();
        String::from_utf8(output.stderr).unwrap()
    };
    let plain = || {
        // SAFETY: No preconditions.
        unsafe { libc::setuid(65534) };
        Ok(())
    };
    // SAFETY: These calls only read their arguments.
    let with_perfmon = || unsafe {
        const CAP_PERFMON: u32 = 38;
        let bit = 1u32 << (CAP_PERFMON - 32);
        libc::prctl(libc::PR_SET_KEEPCAPS, 1);
        libc::setuid(65534);
        libc::syscall(
            libc::SYS_capset,
            &[0x2008_0522u32, 0],
            &[0, 0, 0, bit, bit, bit],
        );
        libc::prctl(
            libc::PR_CAP_AMBIENT,
            libc::PR_CAP_AMBIENT_RAISE,
            CAP_PERFMON,
            0,
            0,
        );
        Ok(())
    };
    let paranoid = "/proc/sys/kernel/perf_event_paranoid";
    let before = read(paranoid);
    lab.pmu("dsu_0").set_rate(0x2b, RATE);
    write(paranoid, 1);
    assert_eq!(as_nobody(open_device).err(), Some(libc::EACCES));
    assert!(as_user(plain).contains("only root can sample"));
    assert!(as_user(with_perfmon).contains("nothing lost"));
    Report::of("/tmp/users").assert_rate(ACCESSES, RATE);

    // Only the newest kernels export this setting to modules.
    write(paranoid, 0);
    if read("/proc/kallsyms").contains("ksymtab_perf_allow_cpu") {
        assert!(as_user(plain).contains("nothing lost"));
    }
    if let Ok(mut device) = as_nobody(open_device) {
        assert_eq!(device.write(b"markers").map_err(errno), Err(libc::EACCES));
    }
    write(paranoid, before);
}

#[test]
fn the_device_refuses_clearly_and_closing_undoes_everything() {
    let _lab = Lab::new();
    let mut files: Vec<_> = (0..16).map(|_| open_device().unwrap()).collect();
    assert_eq!(open_device().err(), Some(libc::EBUSY));
    assert!(metctl_record("-e cycles true").contains("reached its limit of open recordings"));

    let mut send_command =
        |file: usize, text: &str| files[file].write(text.as_bytes()).err().map(errno);
    for (file, text, expected_errno) in [
        (0, "start", Some(libc::EINVAL)),
        (0, "add software 0", Some(libc::EINVAL)),
        (0, "add dsu", Some(libc::EINVAL)),
        (0, "add dsx 1", Some(libc::ENODEV)),
        (0, "version 2", Some(libc::EINVAL)),
        (0, "version 5", Some(libc::EINVAL)),
        (0, "version 4", None),
        (0, "rate 100001", Some(libc::EINVAL)),
        (0, &"x".repeat(40_000), Some(libc::E2BIG)),
        (0, "add dsu 0x60,0x61,0x62,0x63,0x64,0x65\n", None),
        (0, "add dsu_1 cycles", Some(libc::EEXIST)),
        (
            0,
            "add dsu {0x60,0x61,0x62,0x63,0x64,0x65,0x66}",
            Some(libc::EBUSY),
        ),
        (0, "add dsu {cycles", Some(libc::EINVAL)),
        (0, "add dsu cycles/exclude=k", Some(libc::EINVAL)),
        (0, "start\r\n", None),
        (0, "rate 5", Some(libc::EBUSY)),
        (1, "add ddr reads", None),
        (1, "add dsu l3d_cache", None),
        (1, "start", Some(libc::EBUSY)),
    ] {
        assert_eq!(send_command(file, text), expected_errno, "{text}");
    }
    let messages = format!("{:?}", try_rmmod("met"));
    assert!(messages.starts_with("Err"), "{messages}");

    // With the counters free, the same start works. Short reads lose nothing.
    files.remove(0);
    files[0].write_all(b"start").unwrap();
    sleep_ms(10);
    files[0].write_all(b"stop").unwrap();
    let (mut bytes, mut chunk) = (Vec::new(), [0; 7]);
    while let length @ 1.. = files[0].read(&mut chunk).unwrap() {
        bytes.extend(&chunk[..length]);
    }
    let text = String::from_utf8_lossy(&bytes);
    for part in [
        "'l3d_cache' finds no counter free",
        "pmu=dsu_1 owner=dsu_1 period_ns=1000000 events=l3d_cache codes=0x2b",
    ] {
        assert!(text.contains(part), "{text}");
    }
    drop(files);
    assert_eq!(armed_timers(), 0);
}

/// Returns the kind and the count of numbers of each record in `bytes`, and of those in its blocks.
fn list_record_shapes(mut bytes: &[u8]) -> BTreeSet<(u8, u8)> {
    const SAMPLE: u8 = 1;
    const BLOCK: u8 = 8;
    let mut shapes = BTreeSet::new();
    while let [first, count, rest @ ..] = bytes {
        let (kind, width) = (first >> 4, usize::from(first & 0xf));
        let (numbers, rest) = rest.split_at(usize::from(*count) * width);
        let last = numbers.iter().rev().take(width);
        let length = last.fold(0, |length, &byte| length << 8 | usize::from(byte));
        let (text, rest) = rest.split_at(if kind == SAMPLE { 0 } else { length });
        shapes.insert((kind, *count));
        if kind == BLOCK {
            shapes.extend(list_record_shapes(text));
        }
        bytes = rest;
    }
    shapes
}

#[test]
fn the_device_writes_version_4_only_on_request() {
    let _lab = Lab::new();
    let version_3 = vec![(1, 4), (3, 2), (4, 7), (5, 7), (6, 3), (8, 8)];
    let version_4 = vec![(1, 4), (3, 2), (4, 9), (5, 9), (6, 4), (8, 8), (9, 5)];
    for (command, expected) in [("rate 1000", version_3), ("version 4", version_4)] {
        let mut device = open_device().unwrap();
        for command in [command, "add dsu l3d_cache", "sched", "markers", "start"] {
            device.write_all(command.as_bytes()).unwrap();
        }
        shell("echo marker >/sys/kernel/tracing/trace_marker; sleep 0.01");
        device.write_all(b"stop").unwrap();
        let mut bytes = Vec::new();
        device.read_to_end(&mut bytes).unwrap();
        let mut shapes = list_record_shapes(&bytes);
        // A late tick adds an irregular sample.
        shapes.remove(&(2, 8));
        assert_eq!(Vec::from_iter(shapes), expected, "{command}");
    }
}

#[test]
fn first_and_last_samples_have_their_true_intervals() {
    let lab = Lab::new();
    lab.pmu("dsu_0").set_rate(0x2b, RATE);
    for arguments in [
        "--rate 1 sleep 0.1",
        "--rate 100000 sleep 0.1",
        "--rate 3 --duration 0.1",
    ] {
        metctl_record(&format!("-e dsu/l3d_cache/ {arguments}"));
        let report = Report::of(FILE);
        report.assert_rate(ACCESSES, RATE);
        let seconds = report.0["seconds"].as_f64().unwrap();
        assert_near(report.total(ACCESSES), (seconds * RATE as f64) as i64, 2);
        assert!((0.1..0.15).contains(&seconds), "{arguments}: {report}");
    }
}
