// SPDX-License-Identifier: GPL-2.0

//! metctl opens what `perf stat` opens.

use guest::{
    lab::try_insmod,
    model::DEVICES,
    report::Report,
    system::{list, read, shell, try_shell},
    Driver, Lab,
};
use std::collections::{BTreeMap, BTreeSet};

/// Events as `SCOPE CODE`, in the form of a stream's description. A core event's scope is its CPU.
type OpenedEvents = BTreeSet<String>;

fn parse_number(text: &str) -> u64 {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).unwrap(),
        None => text.parse().unwrap(),
    }
}

/// Parses one `perf_event_attr` in the log of `perf stat -vv`, if the kernel opened it on a CPU.
fn parse_opened_event(block: &str) -> Option<String> {
    let (fields, call) = block.split_once("sys_perf_event_open: pid -1  cpu ")?;
    let call = call.lines().next().filter(|call| call.contains(" = "))?;
    let fields: BTreeMap<_, _> = (fields.lines())
        .filter_map(|line| {
            let (name, value) = line.trim().split_once("  ")?;
            let name = name.trim_end_matches(" }").rsplit(' ').next()?;
            Some((name, value.split_whitespace().next()?))
        })
        .collect();
    let field = |name: &str| fields.get(name).map_or(0, |value| parse_number(value));

    let has_type =
        |pmu: &String| parse_number(&read(format!("{DEVICES}/{pmu}/type"))) == field("type");
    let is_uncore = |pmu: &String| !std::fs::exists(format!("{DEVICES}/{pmu}/cpus")).unwrap();
    let scope = list(DEVICES).into_iter().find(has_type).filter(is_uncore);
    let scope = scope.unwrap_or(format!("cpu{}", call.split(' ').next()?));
    let mut code = match (field("type"), ["config", "config1", "config2"].map(field)) {
        // The upper half names the core's PMU.
        (0, [config, ..]) => format!("hardware={}", config as u32),
        (_, [config, 0, 0]) => format!("{config:#x}"),
        (_, [config, config1, config2]) => format!("{config:#x}:{config1:#x}:{config2:#x}"),
    };
    let modes = ["user", "kernel", "hv", "idle", "guest", "host"].into_iter();
    let excluded: String = (modes.zip("ukhigo".chars()))
        .filter_map(|(mode, letter)| (field(&format!("exclude_{mode}")) != 0).then_some(letter))
        .collect();
    if !excluded.is_empty() {
        code += &format!("/exclude={excluded}");
    }
    Some(format!("{scope} {code}"))
}

fn list_perf_events(events: &str) -> OpenedEvents {
    let log = try_shell(&format!("perf stat -vv -a -e \"{events}\" true"));
    let log = log.unwrap_or_else(|log| log);
    // Before this line, perf opens events of its own to see what the kernel can do.
    let log = log.split("Control descriptor is not initialized").nth(1);
    let mut blocks: Vec<String> = Vec::new();
    for block in log.unwrap_or_default().split("perf_event_attr:") {
        // On mixed cores it opens more of those, in the middle of logging the first event.
        match (
            block.split_once("sys_perf_event_open: pid 0 "),
            blocks.last_mut(),
        ) {
            (Some((_, rest)), Some(interrupted)) => *interrupted += rest,
            _ => blocks.push(block.into()),
        }
    }
    blocks
        .iter()
        .filter_map(|it| parse_opened_event(it))
        .collect()
}

/// Runs `metctl record` with `arguments`, and returns its messages.
pub fn run_record(arguments: &str) -> Result<String, String> {
    try_shell(&format!("cd /tmp; metctl record --rate 100 {arguments}"))
}

fn list_metctl_events(events: &str) -> Result<OpenedEvents, String> {
    run_record(&format!("-e \"{events}\" true"))?;
    Ok(list_recorded_events())
}

/// Returns the events of the last recording, from the module's descriptions of its streams.
fn list_recorded_events() -> OpenedEvents {
    let (text, mut opened) = (
        shell("metctl report --text /tmp/met.trace"),
        OpenedEvents::new(),
    );
    for header in text.lines().filter(|line| line.contains(" met_header: ")) {
        let field = |name| header.split(' ').find_map(|it| it.strip_prefix(name));
        let (scope, codes) = field("owner=").zip(field("codes=")).expect(header);
        opened.extend(codes.split(',').map(|code| format!("{scope} {code}")));
    }
    opened
}

#[track_caller]
pub fn assert_same_as_perf(table: &[&str]) {
    let differences = table.iter().filter_map(|events| {
        let (perf, metctl) = (list_perf_events(events), list_metctl_events(events));
        (perf.is_empty() || metctl.as_ref() != Ok(&perf))
            .then(|| format!("{events}\n  perf: {perf:?}\n  metctl: {metctl:?}\n"))
    });
    let differences: String = differences.collect();
    assert!(differences.is_empty(), "{differences}");
}

/// Returns the sorted names of the counters in the last recording.
pub fn counters() -> Vec<String> {
    let report = Report::of("/tmp/met.trace");
    let names = report.list("counters").iter().map(|it| &it["name"]);
    let mut names: Vec<String> = names.map(|it| it.as_str().unwrap().into()).collect();
    names.sort();
    names
}

fn load_mesh_pmus(lab: Lab) -> Lab {
    try_insmod("mesh_pmu", "").unwrap();
    lab
}

pub fn with_c_drivers() -> Lab {
    let lab = Lab::with(Driver::Upstream);
    lab.load(Driver::Met);
    lab
}

const WATCHPOINT: &str = "mesh_0/watchpoint_up,bynodeid=1,nodeid=0x28,wp_dev_sel=1,wp_chn_sel=3,\
    wp_grp=2,wp_val=0xfedcba9876543210,wp_mask=0xffffffff0000ffff,wp_exclusive,wp_combine=1/";

#[test]
fn uncore_events_mean_what_they_mean_to_perf() {
    let _lab = load_mesh_pmus(Lab::new());
    assert_same_as_perf(&[
        "dsu_1/l3d_cache/",
        "dsu/L3D_CACHE/",
        "dsu_[01]/l3d_cache/",
        "d??_[!0]/event=0x11/",
        "ds*/event=l3d_cache_wb/",
        "dsu/r2a/",
        "dsu_0/r0x2a/,dsu_1/config=43/",
        "dsu/event=0x2b,name='L3:all,kinds=2'/",
        "dsu_0/l3d_cache,name=little/,dsu_1/l3d_cache_refill,name=L3:big/",
        "{dsu/l3d_cache/,ddr/reads/,dsu/bus_access/}",
        "pair{dsu_0/l3d_cache/,dsu_0/cycles/}:W",
        "ddr_ddr_reads",
        "ddr_ddr_writes/name=out/",
        "far_mesh/hnf_cache_miss/",
        "mesh/hnf_cache_miss,bynodeid,nodeid=8/",
        "mesh/hnf_cache_miss,bynodeid,nodeid=40/",
        "mesh_0/hnf_cache_miss,eventid=2/",
        "mesh_0/eventid=3,config=0x5,config1=7,config2=0xffffffffffffffff/",
        "mesh_1//",
        "hnf_cache_miss",
        WATCHPOINT,
        &format!("{}:0x2b", read(format!("{DEVICES}/dsu_1/type"))),
    ]);
}

/// perf accepts these, but the module could not honour them.
#[test]
fn a_modifier_or_term_without_effect_is_refused_by_name() {
    let _lab = Lab::new();
    for (events, cause) in [
        ("dsu_0/l3d_cache,period=1000/", "the term 'period'"),
        ("dsu_0/l3d_cache,metric-id=x/", "the term 'metric-id'"),
        ("dsu_0/l3d_cache/D", "the modifier 'D'"),
        ("dsu_0/l3d_cache,cpu=3/", "the term 'cpu=3'"),
    ] {
        let messages = list_metctl_events(events).expect_err(events);
        assert!(messages.contains(cause), "{events}: {messages}");
    }
}

#[test]
fn a_metric_opens_the_events_that_its_spellings_open_after_e() {
    // A glob or a metric selects a DSU only if it is known to be writable.
    let _lab = load_mesh_pmus(Lab::with_writable_dsus());
    for spelling in [
        "instructions:u",
        "armv8*/event=0x11,long/k",
        "r8:k",
        "l1d_cache_rd",
        "d??_[!0]/r2a/",
        "dsu_0/event=l3d_cache_wb/",
        "far_mesh/hnf_cache_miss,bynodeid,nodeid=8/",
    ] {
        let expected = list_metctl_events(spelling).unwrap();
        let formula = spelling.replace('/', "@");
        let entry = format!(r#"{{"MetricName": "m", "MetricExpr": "1 + {formula}"}}"#);
        std::fs::write("/tmp/m.json", entry).unwrap();
        run_record("--metric-file m.json -M m sleep 0.05").unwrap();
        assert_eq!(list_recorded_events(), expected, "{spelling}");
        let csv = shell("metctl report --csv --metrics -M m /tmp/met.trace");
        assert!(csv.contains("\nm,"), "{spelling}: {csv}");
    }
}

/// perf's tables give it to the cores too, whose PMU says that they lack it.
#[test]
fn a_name_in_sysfs_is_not_looked_up_in_perfs_tables() {
    let _lab = Lab::new();
    let mut perf = list_perf_events("l3d_cache_allocate");
    perf.retain(|event| !event.starts_with("cpu"));
    assert_eq!(perf.len(), 2);
    assert_eq!(list_metctl_events("l3d_cache_allocate"), Ok(perf));
}

#[test]
fn core_events_mean_what_they_mean_to_perf() {
    let _lab = Lab::new();
    assert_same_as_perf(&[
        "cpu-cycles",
        "instructions",
        "cycles:u",
        "instructions:k",
        "instructions:uk",
        "instructions:H,instructions:G",
        "{cpu-cycles:k,instructions}:u",
        "stalled-cycles-frontend,idle-cycles-backend",
        "inst_retired,inst_retired:u",
        "r11,r8:u,rff",
        "armv8_pmuv3/cycles/k",
        "armv8*/event=0x11,long/",
        "instructions/cpu=1-2/,cpu-cycles/cpu=0,cpu=3/",
        "4:8",
        // These are in perf's tables, and not in sysfs.
        "l1d_cache_rd",
        "armv8_pmuv3/BR_IMMED_SPEC,name=branches/u",
    ]);
}

#[test]
fn what_perf_cannot_open_is_refused_with_the_cause() {
    let _lab = load_mesh_pmus(Lab::new());
    for (events, cause) in [
        ("dsu_2/l3d_cache/", "there is no PMU 'dsu_2'"),
        ("dsu/l3d_cache/u", "dsu_0: 'l3d_cache:u' "),
        ("L1-dcache-load-misses", "'l1-dcache-load-misses' "),
        ("mesh/watchpoint_up,wp_val=1/", "a value for 'wp_dev_sel'"),
        ("mesh/nodeid/", "'nodeid' needs a value"),
        ("mesh/wp_grp=4/", "does not fit its 2 bits"),
        ("mesh_1/nodeid=40/", "mesh_1: 'nodeid=40' "),
        ("mesh/nodeid=64/", "mesh_0: 'nodeid=64' "),
    ] {
        assert_eq!(list_perf_events(events), OpenedEvents::new(), "{events}");
        let messages = list_metctl_events(events).expect_err(events);
        assert!(messages.contains(cause), "{events}: {messages}");
    }
}

#[test]
fn each_instance_has_its_own_events_and_names() {
    let _lab = load_mesh_pmus(Lab::new());
    let events = "dsu_0/l3d_cache,name=little/,dsu_1/r2a,name='L3:50% µ'/,ddr_1/event=101/";
    let workload = "board inject dsu_0 0x2b 7; board inject dsu_1 0x2a 5; board inject ddr_1 101 3";
    run_record(&format!("-e \"{events}\" sh -c '{workload}'")).unwrap();
    let names = ["ddr_1/reads", "dsu_0/little", "dsu_1/L3:50% µ"];
    assert_eq!(counters(), names);
    let report = Report::of("/tmp/met.trace");
    assert_eq!(names.map(|name| report.total(name)), [3, 7, 5]);

    // The terms are too long for a name, and differ only at their end.
    let other = WATCHPOINT.replace("wp_combine=1", "wp_combine=2");
    run_record(&format!("-e {WATCHPOINT},{other} true")).unwrap();
    let is_shortened = |name: &String| name.contains("/watchpoint_up/") && !name.contains('#');
    assert_eq!(counters().into_iter().filter(is_shortened).count(), 2);

    // perf's log leaves out this word.
    let opened = list_metctl_events("mesh_0/type=5,split=0x21/").unwrap();
    assert_eq!(
        opened,
        ["mesh_0 0x5:0x0:0x0:0x2000000000000001".into()].into()
    );
}

#[test]
fn a_pmu_that_lacks_or_refuses_an_event_is_named_and_the_rest_of_its_family_count() {
    // A glob or a metric selects a DSU only if it is known to be writable.
    let _lab = load_mesh_pmus(Lab::with_writable_dsus());
    let messages =
        run_record("-e mesh/nodeid=40,name=far/,mesh/hnf_cache_miss/,d*/reads/ true").unwrap();
    for text in [
        "mesh/nodeid=40,name=far/ is left out on mesh_1 (mesh_1: 'far' ",
        "d*/reads/ is left out on dsu_0, dsu_1 (dsu_0: 'reads' is not a known event)",
    ] {
        assert!(messages.contains(text), "{messages}");
    }
    assert_eq!(
        counters().join(" "),
        "ddr_0/reads ddr_1/reads mesh_0/far mesh_0/hnf_cache_miss mesh_1/hnf_cache_miss"
    );

    let messages = run_record("-e dsu_0/l3d_cache/,dsu_0/r2b,name=again/ true").unwrap();
    assert!(
        messages.contains("'again' is the same event as 'l3d_cache'"),
        "{messages}"
    );
    assert_eq!(counters(), ["dsu_0/l3d_cache"]);
}

#[test]
fn only_a_weak_group_may_exceed_the_counters() {
    let _lab = Lab::new();
    let events: Vec<_> = (0x60..0x68)
        .map(|code| format!("dsu_0/r{code:x}/"))
        .collect();
    let group = format!("{{{}}}", events.join(","));
    let messages = run_record(&format!("-e '{group}' true")).unwrap_err();
    assert!(messages.starts_with("metctl: dsu_0: "), "{messages}");
    run_record(&format!("-e '{group}:W' sleep 0.3")).unwrap();
    assert_eq!(counters().len(), 8);
}

#[test]
fn the_short_names_work_under_the_c_drivers_and_cycles_stays_off_the_dsu() {
    let lab = with_c_drivers();
    let [dsu0, dsu1, ddr0, ddr1] = [0, 1, 2, 3].map(|index| lab.pmus[index].name());
    assert_same_as_perf(&[
        "arm_dsu/l3d_cache/",
        "mrvl_ddr_pmu/ddr_ddr_reads/",
        &format!("{ddr1}/r64/"),
    ]);

    run_record("-e dsu/l3d_cache/,ddr/reads/,cycles --cpu 1 board inject ddr_1 101 77").unwrap();
    let mut expected = [
        "cpu1/cpu_cycles".into(),
        format!("{dsu0}/l3d_cache"),
        format!("{dsu1}/l3d_cache"),
        format!("{ddr0}/reads"),
        format!("{ddr1}/reads"),
    ];
    expected.sort();
    assert_eq!(counters(), expected);
    assert_eq!(
        Report::of("/tmp/met.trace").total(&format!("{ddr1}/reads")),
        77
    );
}
