// SPDX-License-Identifier: GPL-2.0

//! What people write to the tree.

use guest::{
    met::{get, record, refused, set, ROOT},
    system::{sleep_ms, try_write},
    Lab,
};
use libc::{E2BIG, EBUSY, EEXIST, EINVAL, ENODEV, ENOSPC, EPERM};

#[test]
fn a_selection_can_be_typed_in_many_ways() {
    let _lab = Lab::new();
    let forms = [
        "l3d_cache,l3d_cache_refill",
        "L3D_CACHE, L3d_Cache_Refill\r\n",
        "\u{feff}  l3d_cache\tl3d_cache_refill  \n",
        "l3d_cache\r\nl3d_cache_refill\r\n\r\n",
        "0x2b,0X2A,\n",
        "43\u{a0}042",
        "event=0x2b,EVENT=42\0",
        "dsu/l3d_cache/,dsu_0/event=0x2a/",
        "l3d_cache,0x2b,,43,l3d_cache_refill,l3d_cache",
    ];
    for form in forms {
        set("dsu", "cycles");
        assert_eq!(
            try_write(format!("{ROOT}/dsu"), form),
            Ok(()),
            "{form:?}: {}",
            get("last_error")
        );
        for _ in 0..2 {
            assert!(get("pmu/dsu/header").ends_with("DSU,0x2b,0x2a"), "{form:?}");
            assert_eq!(
                (get("dsu").split(',').count(), get("pmu/dsu/mode")),
                (2, "1".into())
            );
            set("dsu", get("dsu"));
        }
    }
    set("dsu", "");
    assert_eq!([get("dsu"), get("pmu/dsu/mode")], ["", "0"]);
    assert_eq!(try_write(format!("{ROOT}/sample_rate"), " 010\r\n"), Ok(()));
    assert_eq!(get("sample_rate"), "10");
}

#[test]
fn each_bad_write_is_refused_with_its_cause_and_changes_nothing() {
    let lab = Lab::new();
    let (long_word, long_text, many) = ("x".repeat(257), "1,".repeat(4000), "43,".repeat(513));
    let writes: &[(&str, &[u8], i32, &str)] = &[
        (
            "dsu",
            b"cycles,l3_cache",
            EINVAL,
            "dsu: dsu_0: 'l3_cache' is not a known event",
        ),
        (
            "dsu",
            b"cycles;l3d_cache",
            EINVAL,
            "'cycles;l3d_cache' has a character",
        ),
        ("dsu", b"\"cycles\"", EINVAL, "has a character"),
        (
            "dsu",
            b"cycles\x1b[2J",
            EINVAL,
            "'cycles\\x1b[2J' has a character",
        ),
        ("dsu", b"0x2g", EINVAL, "'0x2g' is not a 64-bit number"),
        ("dsu", b"2b", EINVAL, "'2b' is not a 64-bit number"),
        (
            "dsu",
            b"99999999999999999999",
            EINVAL,
            "is not a 64-bit number",
        ),
        ("dsu", b"-1", EINVAL, "'-1' is not a known event"),
        ("dsu", b"event=", EINVAL, "'event=' is not a 64-bit number"),
        ("dsu", b"umask=1", EINVAL, "'umask' is not a known field"),
        (
            "dsu",
            b"0x08",
            EINVAL,
            "'0x08' is not an event that it can count",
        ),
        (
            "dsu",
            b"cycles/config1=1",
            EINVAL,
            "is not an event that it can count",
        ),
        ("dsu", b"cycles/l3d_cache", EINVAL, "names two events"),
        ("dsu", b"label=a", EINVAL, "names no event"),
        ("dsu", b"cycles/label=a=b", EINVAL, "is not a label"),
        ("dsu", b"0:cycles", EINVAL, "has a CPU list"),
        (
            "dsu",
            b"0x60,0x61,0x62,0x63,0x64,0x65,0xa0",
            EBUSY,
            "'0xa0' finds no counter",
        ),
        ("dsu", b"\xff\xfec\0y\0", EINVAL, "byte 1 is not UTF-8"),
        (
            "dsu",
            long_word.as_bytes(),
            EINVAL,
            "is longer than 256 bytes",
        ),
        ("dsu", long_text.as_bytes(), E2BIG, "longer than 4094 bytes"),
        (
            "dsu",
            many.as_bytes(),
            E2BIG,
            "past the limit of 512 events",
        ),
        ("ddr", b"event=0x200", EINVAL, "'event=0x200' does not fit"),
        (
            "hha",
            b"rx_outer",
            ENODEV,
            "hha: no PMU is there to count 'rx_outer'",
        ),
        (
            "cpu",
            b"9:0x11",
            EINVAL,
            "'9' has a CPU that does not exist",
        ),
        ("cpu", b"3-1:0x11", EINVAL, "'3-1' is not a list of CPUs"),
        ("cpu", b"0, 2:0x11", EINVAL, "is ambiguous"),
        ("cpu", b"0:0x11,1:0x8", EINVAL, "is ambiguous"),
        ("cpu", b"0-3:", EINVAL, "has no events after it"),
        (
            "pmu/dsu/argu",
            b"0x60,0x61,0x62,0x63,0x64,0x65",
            EBUSY,
            "'0x65' finds no counter",
        ),
        (
            "pmu/dsu/mode",
            b"2",
            EINVAL,
            "mode: '2' is not a whole number from 0 to 1",
        ),
        (
            "pmu/dsu/polling_ms",
            b"1.5",
            EINVAL,
            "polling_ms: '1.5' is not",
        ),
        (
            "pmu/dsu/perf_type",
            b"4242",
            ENODEV,
            "'4242' is not the name or the type of any PMU",
        ),
        (
            "pmu/dsu/perf_type",
            b"ddr_0",
            EINVAL,
            "ddr_0: 'l3d_cache' is not a known event",
        ),
        (
            "sample_rate",
            b"100001",
            EINVAL,
            "'100001' is not a whole number from 0 to 100000",
        ),
        ("sample_rate", b"1,000", EINVAL, "'1,000' is not"),
        ("sample_rate", b"\n", EINVAL, "'' is not"),
        ("run", b"2", EINVAL, "run: '2' is not 1, 0 or -1"),
        (
            "new_device",
            b"lonely",
            EINVAL,
            "is not a device's name and a PMU",
        ),
        (
            "new_device",
            b"a/b ddr_0",
            EINVAL,
            "'a/b' is not a letter and",
        ),
        (
            "new_device",
            b"a,b: ddr_0",
            EINVAL,
            "'a,b:' is not a letter and",
        ),
        (
            "new_device",
            b".. ddr_0",
            EINVAL,
            "'..' is not a letter and",
        ),
        (
            "new_device",
            b"run ddr_0",
            EEXIST,
            "'run' is the name of a file",
        ),
        (
            "new_device",
            b"DSU ddr_0",
            EEXIST,
            "'DSU' is a device already",
        ),
        ("delete_device", b"dsu", EPERM, "'dsu' is built in"),
        ("delete_device", b"none", ENODEV, "'none' is not a device"),
    ];
    let files = [
        "dsu",
        "ddr",
        "cpu",
        "hha",
        "run",
        "sample_rate",
        "devices",
        "pmu/dsu/mode",
        "pmu/dsu/polling_ms",
        "pmu/dsu/perf_type",
    ];
    let try_all = || {
        let before = files.map(get);
        for &(file, text, errno, cause) in writes {
            let refusal = refused(file, text);
            assert!(
                refusal.0 == errno && refusal.1.contains(cause),
                "{file}: {refusal:?} lacks {cause:?}"
            );
            assert_eq!(files.map(get), before);
        }
    };

    let pmu = lab.pmu("dsu_0");
    set("dsu", "l3d_cache");
    try_all();
    let trace = record(|| {
        pmu.set_rate(0x2b, 1_000_000_000);
        try_all();
        sleep_ms(5);
        pmu.set_rate(0x2b, 0);
    });
    assert_eq!(
        (trace.samples("dsu_0").sums(), trace.of("met_gap").count()),
        (vec![pmu.total(0x2b)], 0)
    );
    assert_eq!(get("last_error"), "ok");
}

#[test]
fn two_devices_whose_lines_would_look_the_same_are_not_both_selected() {
    let _lab = Lab::new();
    ["one ddr_0", "two ddr_1"]
        .iter()
        .for_each(|device| set("new_device", device));
    ["ddr", "one"]
        .iter()
        .for_each(|device| set(device, "reads"));
    let refusal = (
        EBUSY,
        "two: ddr_0 is selected in 'one' already, whose lines would look the same".into(),
    );
    assert_eq!(refused("two", "writes"), refusal);
    set("pmu/one/mode", 0);
    set("two", "writes");
    assert_eq!(refused("pmu/one/mode", "1").0, EBUSY);
}

#[test]
fn the_number_of_devices_has_a_limit() {
    let _lab = Lab::new();
    (get("devices").lines().count()..64)
        .for_each(|number| set("new_device", format!("d{number} ddr_0")));
    assert_eq!(
        refused("new_device", "more ddr_0"),
        (ENOSPC, "'more' is past the limit of 64 devices".into())
    );
}
