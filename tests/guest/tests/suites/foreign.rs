// SPDX-License-Identifier: GPL-2.0

//! Sampling PMUs that other drivers own.

use guest::{
    lab::{try_insmod, try_rmmod},
    met::{codes, get, record, refused, set, stat},
    model::DEVICES,
    perf::attr,
    system::{list, on_cpu, read, set_online, shell, sleep_ms},
    trace::{Record, Trace},
    Driver, Event, Lab, Tracer,
};

/// The C drivers have the hardware, and the module comes second.
fn behind_c_drivers() -> Lab {
    let lab = Lab::with(Driver::Upstream);
    lab.load(Driver::Met);
    lab
}

fn core_pmu() -> String {
    list(DEVICES)
        .into_iter()
        .find(|name| name.starts_with("armv8"))
        .unwrap()
}

#[test]
fn dsu_and_ddr_find_the_c_drivers_pmus_by_themselves() {
    let lab = behind_c_drivers();
    shell("echo l3d_cache,l3d_cache_refill > /sys/kernel/met/dsu; echo ddr_ddr_reads > /sys/kernel/met/ddr");
    assert_eq!(
        get("pmu/dsu/perf_type"),
        lab.pmu("dsu_0").perf_type().to_string()
    );

    let work = "sleep 0.01; board inject dsu_1 0x2a 42; board inject ddr_1 101 7; sleep 0.01";
    let trace = Trace::parse(&shell(&format!(
        "cd /tmp; trace-cmd record -e met sh -c '{work}' >/dev/null 2>&1 && trace-cmd report"
    )));
    assert_eq!(trace.of("mp_dsu").samples("arm_dsu_0").sums(), [0, 0]);
    assert_eq!(trace.of("mp_dsu").samples("arm_dsu_1").sums(), [0, 42]);
    assert_eq!(
        trace
            .of("mp_ddr")
            .samples(&lab.pmu("ddr_1").upstream_name())
            .sums(),
        [7]
    );
}

#[test]
fn the_logged_command_hands_the_hardware_over() {
    let lab = behind_c_drivers();
    assert!(lab.pmus.iter().all(|pmu| pmu.name() == pmu.upstream_name()));
    set("dsu", "l3d_cache");

    let lines = lab.log("holds the hardware; to hand it over: ");
    assert_eq!(lines.len(), 2);
    lines
        .iter()
        .for_each(|line| drop(shell(line.split_once("over: ").unwrap().1)));
    assert!(lab.pmus.iter().all(|pmu| pmu.name() == pmu.spec.name));
    assert_eq!(
        record(|| lab.pmu("dsu_1").inject(0x2b, 9))
            .samples("dsu_1")
            .sums(),
        [9]
    );
}

#[test]
fn a_new_device_samples_a_pmu_and_its_siblings_by_their_names() {
    let lab = behind_c_drivers();
    let pmu = lab.pmu("ddr_1");
    for (name, target) in [
        ("mem", pmu.upstream_name()),
        ("dram", pmu.perf_type().to_string()),
        ("ram", "mrvl_ddr_pmu".into()),
    ] {
        set("new_device", format!("{name} {target}"));
        set(
            name,
            "DDR_CAM_READ/label=Reads,event=0x11/config1=5/config2=6",
        );
        assert_eq!(
            get(name),
            "ddr_cam_read/label=Reads,event=0x11/config1=5/config2=6"
        );
        let header = format!(
            "# mp_pmu: pmu_value1, ...\nmet-info [000] 0.0: met_{name}_pmu_header: {},0x10,0x11",
            name.to_uppercase()
        );
        assert_eq!(get(&format!("pmu/{name}/header")), header);

        let trace = record(|| {
            pmu.inject(16, 5);
            pmu.inject(17, 6);
            sleep_ms(5);
            set("delete_device", name);
        });
        assert_eq!(
            trace.of("mp_pmu").samples(&pmu.upstream_name()).sums(),
            [5, 6]
        );
        assert_eq!(
            trace
                .of("mp_pmu")
                .samples(&lab.pmu("ddr_0").upstream_name())
                .sums(),
            [0, 0]
        );
        assert_eq!(
            trace.of("met_header").0[0].get("events"),
            "Reads,event=0x11/config1=5/config2=6"
        );
        assert!(!get("devices").contains(name) && !list("/sys/kernel/met").contains(&name.into()));
    }
}

#[test]
fn perf_type_points_a_device_elsewhere_and_back() {
    let lab = behind_c_drivers();
    let ddr = lab.pmu("ddr_1");
    set("dsu", "0x11");
    set("pmu/dsu/perf_type", ddr.perf_type());
    assert_eq!(
        record(|| ddr.inject(0x11, 8))
            .of("mp_dsu")
            .samples(&ddr.upstream_name())
            .sums(),
        [8]
    );

    set("pmu/dsu/perf_type", "auto");
    assert_eq!(
        record(|| lab.pmu("dsu_0").inject(0x11, 9))
            .samples("arm_dsu_0")
            .sums(),
        [9]
    );
}

#[test]
fn pmus_that_are_no_plain_counters_are_refused() {
    let _lab = Lab::new();
    for name in ["software", "tracepoint", "breakpoint", "uprobe"] {
        let number = read(format!("{DEVICES}/{name}/type"));
        for (file, text) in [
            ("new_device", format!("x {name}")),
            ("pmu/dsu/perf_type", number),
        ] {
            let (errno, cause) = refused(file, text);
            assert!(
                errno == libc::EINVAL
                    && cause.contains(&format!("is {name}, which is made in software")),
                "{cause}"
            );
        }
    }
    try_insmod("aux_pmu", "").unwrap();
    assert!(refused("new_device", "x aux_pmu")
        .1
        .contains("writes an AUX trace"));
    try_rmmod("aux_pmu").unwrap();

    let (core, ddr) = (
        read(format!("{DEVICES}/{}/type", core_pmu())),
        read(format!("{DEVICES}/ddr_0/type")),
    );
    assert!(refused("pmu/dsu/perf_type", core)
        .1
        .ends_with("which is a core PMU"));
    assert!(refused("pmu/cpu/perf_type", ddr)
        .1
        .ends_with("which is not a core PMU"));
}

#[test]
fn too_many_events_are_refused_and_the_old_selection_goes_on() {
    let lab = behind_c_drivers();
    let pmu = lab.pmu("dsu_0");
    let seven = codes(&pmu.kind().events()[..7]);
    set("dsu", "l3d_cache");
    assert_eq!(refused("dsu", &seven).0, libc::EBUSY);

    let trace = record(|| {
        pmu.inject(0x2b, 0x100);
        assert_eq!(refused("dsu", &seven).0, libc::EBUSY);
        pmu.inject(0x2b, 0x20);
    });
    assert_eq!(
        (get("dsu"), trace.samples("arm_dsu_0").sums()),
        ("l3d_cache".into(), vec![0x120])
    );
    assert!(trace
        .samples("arm_dsu_0")
        .0
        .iter()
        .all(|record| record.values().len() == 1));

    // This selection displaces the old one's counter before it fails.
    let trace = record(|| drop(refused("dsu", codes(&pmu.kind().events()[1..8]))));
    assert_eq!(trace.gaps("arm_dsu_0"), ["reselected"]);
}

#[test]
fn the_sampler_follows_a_foreign_event_through_hotplug() {
    let lab = behind_c_drivers();
    let pmu = lab.pmu("dsu_1");
    set("dsu", "l3d_cache");
    let trace = record(|| {
        pmu.inject(0x2b, 0x1000);
        set_online([2], false);
        pmu.inject(0x2b, 0x200);
        set_online([3], false);
        sleep_ms(20);
        set_online([2], true);
        sleep_ms(20);
        pmu.inject(0x2b, 0x30);
    });
    let samples = trace.samples("arm_dsu_1");
    assert_eq!(
        (samples.sums(), trace.gaps("arm_dsu_1")),
        (vec![0x1230], vec!["moved".into(), "offline".into()])
    );
    assert_eq!(samples.filter(|record| record.cpu == 3).sums(), [0x200]);
}

#[test]
fn losing_a_counter_to_an_older_pinned_event_is_a_gap() {
    let lab = behind_c_drivers();
    let pmu = lab.pmu("dsu_0");
    let older = Event::pinned(pmu, 0x500);
    older.enable(false);
    set("dsu", codes(&pmu.kind().events()[..6]));
    let trace = record(|| {
        older.enable(true);
        sleep_ms(20);
        older.enable(false);
        sleep_ms(1500);
        pmu.inject(0x1d, 5);
    });
    assert_eq!(
        (trace.gaps("arm_dsu_0"), trace.samples("arm_dsu_0").sums()),
        (vec!["no_counter".into()], vec![0, 0, 0, 0, 0, 5])
    );
}

#[test]
fn a_pmu_that_goes_and_returns_is_a_gap() {
    let _lab = Lab::new();
    try_insmod("removable_pmu", "").unwrap();
    let present =
        |present: u8| guest::system::write("/sys/module/removable_pmu/parameters/present", present);
    set("new_device", "x removable");
    set("x", "reads");
    let trace = record(|| {
        sleep_ms(10);
        present(0);
        sleep_ms(50);
        present(1);
        sleep_ms(50);
    });
    assert_eq!(trace.gaps("removable").last().unwrap(), "no_pmu");
    assert!(
        is_one_sample(trace.of("mp_pmu").0.last().unwrap()),
        "{trace:?}"
    );
    assert!(stat("x", "gaps") >= 1);

    try_rmmod("removable_pmu").unwrap();
    Tracer::top().clear();
    for tracer in [Tracer::top(), Tracer::instance("later")] {
        for events in ["met/met_header", "met"] {
            tracer.enable(events, true);
            sleep_ms(20);
        }
        assert_eq!(tracer.read().gaps("none"), ["no_pmu"]);
    }
}

/// The PMU counts its reads, and a reading that the CPU was held up in is repeated up to three times.
fn is_one_sample(line: &Record) -> bool {
    line.pmu() == Some("removable") && matches!(line.values()[..], [Some(1..=4)])
}

#[test]
fn a_pmu_can_go_while_its_selection_changes() {
    let _lab = Lab::new();
    try_insmod("removable_pmu", "").unwrap();
    let present =
        |present: u8| guest::system::write("/sys/module/removable_pmu/parameters/present", present);
    set("new_device", "x removable");
    set("x", "reads");
    set("run", 1);
    std::thread::scope(|scope| {
        let unbinder = scope.spawn(|| (0..20).for_each(|_| [0, 1].into_iter().for_each(present)));
        for selection in ["reads", "config=2,config=3"].iter().cycle() {
            // This is refused while the PMU is away.
            let _ = guest::system::try_write("/sys/kernel/met/x", selection);
            sleep_ms(1);
            if unbinder.is_finished() {
                break;
            }
        }
    });

    sleep_ms(50);
    set("x", "reads");
    sleep_ms(10);
    Tracer::top().clear();
    sleep_ms(10);
    set("run", 0);
    let trace = Tracer::top().read().of("mp_pmu");
    let read_once = trace.filter(|line| line.text == "removable: 1").count();
    assert!(
        read_once >= 5 && trace.0.iter().all(is_one_sample),
        "{trace:?}"
    );
}

#[test]
fn the_cpu_device_samples_each_chosen_cpu() {
    let _lab = Lab::new();
    set("cpu", "1,3:0xff,INST_RETIRED 2:8");
    assert_eq!(get("cpu"), "1,3:0xff,inst_retired 2:8");
    let line = |cpu_and_codes| format!("\nmet-info [000] 0.0: met_cpu_header_v2: {cpu_and_codes}");
    assert_eq!(
        get("pmu/cpu/header"),
        format!(
            "# mp_cpu: pmu_value1, ...{}{}{}",
            line("1,0xff,0x8"),
            line("2,0x8"),
            line("3,0xff,0x8")
        )
    );

    let perf_type = read(format!("{DEVICES}/{}/type", core_pmu()))
        .parse()
        .unwrap();
    let witness = Event::open_raw(attr(perf_type, [0x11, 0, 0]), -1, 3, None).unwrap();
    let mut inside = 0;
    let trace = record(|| {
        let before = witness.count();
        on_cpu(3, || sleep_ms(1000));
        inside = witness.count() - before;
    });
    let around = witness.count();
    let on = |cpu| trace.of("mp_cpu").filter(|record| record.cpu == cpu);
    assert_eq!([0, 1, 2, 3].map(|cpu| on(cpu).sums().len()), [0, 2, 1, 2]);
    let sum = on(3).sums()[0];
    assert!(
        inside > 0 && (inside..=around).contains(&sum),
        "{inside} {sum} {around}"
    );
    assert!(on(3).0.iter().all(|record| record.pmu().is_none()));
}

#[test]
fn the_cpu_device_follows_cpus_that_come_and_go() {
    let _lab = Lab::new();
    set_online([3], false);
    set("cpu", "0xff");
    let trace = record(|| {
        sleep_ms(20);
        set_online([1], false);
        set_online([3], true);
        sleep_ms(200);
        set_online([1], true);
        sleep_ms(20);
    });
    let lines = [0, 1, 3].map(|cpu| {
        trace
            .of("mp_cpu")
            .filter(|record| record.cpu == cpu)
            .count()
    });
    assert!(
        lines[1] >= 40 && lines[1] + 200 <= lines[0] && lines[2] >= 220,
        "{lines:?}"
    );
    let gaps: Vec<_> = trace
        .of("met_gap")
        .0
        .iter()
        .map(|gap| format!("{} {}", gap.get("cpu"), gap.get("reason")))
        .collect();
    assert_eq!(gaps, ["1 offline"]);
}

#[test]
fn unloading_while_sampling_foreign_pmus_is_clean() {
    let _lab = behind_c_drivers();
    set("dsu", "l3d_cache");
    set("cpu", "0xff");
    set("run", 1);
    sleep_ms(5);
    assert_eq!(try_rmmod("arm_dsu_pmu"), Err(libc::EAGAIN));
    assert_eq!(try_rmmod("met"), Ok(()));
    assert_eq!(try_rmmod("arm_dsu_pmu"), Ok(()));
}
