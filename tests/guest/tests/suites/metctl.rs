// SPDX-License-Identifier: GPL-2.0

//! metctl on the board.

use guest::{
    lab::try_insmod,
    met::{get, record, set},
    system::{list, read, shell, sleep_ms, try_shell},
    trace::TOP,
    Driver, Lab,
};
use std::{
    fs::File,
    io::{Read, Write},
    os::fd::{FromRawFd, OwnedFd},
    process::Command,
    ptr::{null, null_mut},
};

/// Each counter in a recording with its total.
pub fn totals(file: &str) -> Vec<String> {
    let table = shell(&format!("metctl report --csv {file} 2>/dev/null"));
    let mut totals: Vec<_> = table
        .lines()
        .skip(1)
        .map(|row| row.split(',').take(2).collect::<Vec<_>>().join(" "))
        .collect();
    totals.sort();
    totals
}

/// All that metctl could have changed.
fn state() -> Vec<String> {
    let files = [
        "devices",
        "sample_rate",
        "run",
        "dsu",
        "pmu/dsu/mode",
        "ddr",
        "pmu/ddr/mode",
    ];
    [
        files.map(get).into(),
        list(format!("{TOP}/instances")),
        vec![read(format!("{TOP}/set_event"))],
    ]
    .concat()
}

#[test]
fn record_and_report_give_the_truth_under_either_driver() {
    for driver in [Driver::Met, Driver::Upstream] {
        let lab = Lab::with(driver);
        if driver == Driver::Upstream {
            lab.load(Driver::Met);
        }
        let work = "board inject dsu_1 0x2b 1000; sleep 0.3; board inject dsu_1 0x2a 250; board inject ddr_0 101 77";
        let events = "-e 'dsu/l3d_cache/,{dsu/event=0x2a,name=misses/}' -e ddr_ddr_reads";
        shell(&format!(
            "cd /tmp; metctl record --sched {events} -- sh -c '{work}'"
        ));

        let [dsu0, dsu1, ddr0, ddr1] = [0, 1, 2, 3].map(|index| lab.pmus[index].name());
        let mut expected = [
            format!("{dsu0}/l3d_cache 0"),
            format!("{dsu0}/misses 0"),
            format!("{dsu1}/l3d_cache 1000"),
            format!("{dsu1}/misses 250"),
            format!("{ddr0}/ddr_ddr_reads 77"),
            format!("{ddr1}/ddr_ddr_reads 0"),
        ];
        expected.sort();
        assert_eq!(totals("/tmp/met.trace"), expected);
        assert!(shell("metctl report --text /tmp/met.trace").contains("sched_switch"));
    }
}

#[test]
fn report_reads_what_trace_cmd_and_tracefs_give() {
    let lab = Lab::new();
    lab.pmu("dsu_0").set_rate(0x2b, 120_000_000);
    lab.pmu("ddr_1").set_rate(101, 18_000_000);
    shell("metctl record -o /out/page.trace --sched -e dsu/l3d_cache/,ddr/reads/ sleep 0.1");
    shell("metctl report /out/page.trace --perfetto /out/metctl.pftrace");

    set("ddr", "writes");
    let work = "board inject ddr_1 100 42; echo > /sys/kernel/met/flush";
    shell(&format!("cd /tmp; trace-cmd record -e met -e sched_switch sh -c '{work}' && trace-cmd report > report.txt"));
    record(|| lab.pmu("ddr_1").inject(100, 42));
    shell(&format!("cat {TOP}/trace > /tmp/tracefs.txt"));
    for file in ["/tmp/trace.dat", "/tmp/report.txt", "/tmp/tracefs.txt"] {
        assert_eq!(
            totals(file),
            ["ddr_0/writes 0", "ddr_1/writes 42"],
            "{file}"
        );
    }
}

#[test]
fn scales_and_core_events_are_resolved() {
    let _lab = Lab::new();
    try_insmod("removable_pmu", "").unwrap();
    let report = shell(
        "cd /tmp; metctl record -e removable/reads/,cycles,instructions sleep 0.2 && metctl report --per-cpu",
    );
    let get_last_cells = |name: &str| {
        report
            .lines()
            .find(|row| row.starts_with(name))
            .expect(&report)
            .split_whitespace()
            .rev()
            .take(2)
            .collect::<Vec<_>>()
    };
    // It is read a thousand times a second, and each read is half a page.
    let [unit, rate] = get_last_cells("removable/reads")[..] else {
        panic!("{report}")
    };
    assert!(
        unit == "pages/s" && (480.0..520.0).contains(&rate.parse::<f64>().unwrap()),
        "{report}"
    );
    assert!(report.contains("cpu3/ipc"), "{report}");
}

#[test]
fn record_passes_on_the_status_and_restores_everything() {
    let _lab = Lab::new();
    set("dsu", "0x60,0x61,0x62,0x63,0x64,0x65");
    set("sample_rate", 77);
    let before = state();
    for (arguments, ending) in [
        ("-e dsu/l3d_cache/ sh -c 'exit 3'", "status 3\n"),
        (
            "-e dsu/l3d_cache/ sh -c 'sleep 0.05; kill -INT $PPID; exec sleep 100'",
            "status 130\n",
        ),
        (
            "-e dsu/l3d_cache/ sh -c 'kill -TERM $PPID; exec sleep 100'",
            "status 143\n",
        ),
        (
            "-e dsu/l3d_cache/ no-such-command",
            "No such file or directory (os error 2)\nstatus 127\n",
        ),
        (
            "-e ddr/reads/,dsu/l3_cache/ true",
            "metctl: dsu_0: 'l3_cache' is not a known event\nstatus 1\n",
        ),
        (
            "-e dsx/cycles/ true",
            "there is no PMU 'dsx'; see metctl doctor\nstatus 1\n",
        ),
        (
            "-e dsu/cycles true",
            "lacks a closing slash: write PMU/EVENT/\nstatus 1\n",
        ),
        (
            "-e dsu/cycles/ -o /no/such/file true",
            "No such file or directory (os error 2)\nstatus 1\n",
        ),
        (
            "-e dsu/cycles/ -o /dev/full sleep 0.3",
            "No space left on device (os error 28)\nstatus 1\n",
        ),
    ] {
        let output = shell(&format!(
            "cd /tmp; metctl record {arguments}; echo status $?"
        ));
        assert!(output.ends_with(ending), "{arguments}: {output}");
        assert_eq!(state(), before, "{arguments}");
    }
}

#[test]
fn the_next_record_clears_up_after_one_that_was_killed() {
    let _lab = Lab::new();
    let before = state();
    assert!(try_shell(
        "cd /tmp; metctl record -e dsu/cycles/ --trace irq:* sh -c 'kill -KILL $PPID'"
    )
    .is_err());
    assert_ne!(state(), before);
    shell("cd /tmp; metctl record -e dsu/cycles/ true");
    assert_eq!(state(), before);
}

#[test]
fn record_does_not_disturb_someone_elses_sampling() {
    let lab = Lab::new();
    set("dsu", "l3d_cache");
    set("sample_rate", 200);
    let theirs = record(|| {
        let before = state();
        shell("cd /tmp; metctl record -e dsu_1/l3d_cache/,dsu_1/l3d_cache_wb/ board inject dsu_1 0x2b 9");
        assert_eq!(state(), before);
        lab.pmu("dsu_1").inject(0x2b, 100);
    });
    assert_eq!(theirs.of("mp_dsu").samples("dsu_1").sums(), [109]);
    assert!(totals("/tmp/met.trace").contains(&"dsu_1/l3d_cache 9".into()));
}

#[test]
fn doctor_names_what_is_wrong_and_its_advice_works() {
    let lab = Lab::idle();
    let doctor = try_shell("metctl doctor").unwrap_err();
    assert!(
        doctor.contains("DSU dsu-pmu-0: no driver has it, as met.ko is not loaded")
            && doctor.contains("run 'modprobe met'"),
        "{doctor}"
    );
    assert!(doctor.contains("HiSilicon uncore: firmware describes none"));

    lab.load(Driver::Upstream);
    lab.load(Driver::Met);
    let doctor = shell("metctl doctor");
    // Older kernels do not put a C driver's PMU below its device.
    let driver = match std::fs::exists("/sys/devices/arm_dsu_0").unwrap() {
        true => "driven by another driver",
        false => "driven by the driver arm_dsu_pmu",
    };
    assert!(
        doctor.contains(driver) && doctor.ends_with("ready\n"),
        "{doctor}"
    );
    shell(
        doctor
            .lines()
            .find(|line| line.contains("dsu-pmu-0: held by arm_dsu_pmu"))
            .unwrap()
            .split_once("met.ko: ")
            .unwrap()
            .1,
    );
    let doctor = shell("metctl doctor");
    assert!(
        doctor.contains("DSU dsu-pmu-0: ok") && doctor.contains("driven by met.ko\n"),
        "{doctor}"
    );

    let unmounted = shell(&format!("unshare -m sh -c 'umount {TOP}; metctl doctor'"));
    assert!(unmounted.contains("tracefs is not mounted"), "{unmounted}");
    let unprivileged = std::os::unix::process::CommandExt::uid(&mut Command::new("metctl"), 65534)
        .arg("doctor")
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&unprivileged.stdout).contains("only root can sample"));
    assert_eq!(unprivileged.status.code(), Some(1));
}

#[test]
fn list_explains_every_event_of_this_modules_pmus() {
    let lab = Lab::new();
    assert!(shell("metctl list").starts_with("Devices in /sys/kernel/met\n  dsu "));
    for pmu in lab.kinds() {
        let listing = shell(&format!("metctl list {}", pmu.spec.name));
        assert!(!listing.contains("(see the"), "{listing}");
        assert!(pmu
            .listed_events()
            .iter()
            .all(|(name, _)| listing.contains(&format!("\n  {name} "))));
    }
}

/// What `metctl top` sends to a terminal that has `rows` rows, and that `meanwhile` may change.
pub fn top(rows: u16, meanwhile: &str) -> String {
    let (before, mut fds) = (state(), [0; 2]);
    // SAFETY: The call fills in two new descriptors.
    let (mut screen, terminal) = unsafe {
        let (name, settings, size) = (null_mut(), null(), null());
        assert_eq!(
            libc::openpty(&mut fds[0], &mut fds[1], name, settings, size),
            0
        );
        (File::from_raw_fd(fds[0]), OwnedFd::from_raw_fd(fds[1]))
    };
    if rows > 0 {
        shell(&format!("stty -F /dev/pts/0 rows {rows} cols {}", 4 * rows));
    }
    let mut top = Command::new("setsid")
        .args(["-c", "metctl", "top"])
        .stdin(terminal.try_clone().unwrap())
        .stdout(terminal)
        .spawn()
        .unwrap();

    sleep_ms(1200);
    shell(meanwhile);
    sleep_ms(300);
    screen.write_all(b"q").unwrap();
    let mut shown = Vec::new();
    // Reading fails once the other end is closed.
    let _ = screen.read_to_end(&mut shown);
    assert!(top.wait().unwrap().success() && state() == before);
    String::from_utf8_lossy(&shown).into()
}

#[test]
fn top_shows_metrics_and_sparklines_until_q() {
    let lab = Lab::with_writable_dsus();
    lab.pmu("dsu_1").set_rate(0x2b, 120_000_000);
    lab.pmu("dsu_1").set_rate(0x2a, 30_000_000);
    lab.pmu("ddr_1").set_rate(101, 123_000_000);
    // Only changed cells are sent, which can split a word, until a new size redraws them all.
    let shown = top(25, "stty -F /dev/pts/0 cols 120");
    for text in [
        "dsu_1/l3_miss_ratio",
        "25.00",
        "ddr_1/ddr_operations",
        "123.00",
        "cpu3/ipc",
        "dsu_1/l3d_cache",
        "█",
    ] {
        assert!(shown.contains(text), "{text}: {shown}");
    }
    assert!(
        top(0, "true").contains("ddr_0/ddr_ddr_reads"),
        "nothing on a serial console"
    );
}
