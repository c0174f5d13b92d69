// SPDX-License-Identifier: GPL-2.0

//! The line formatter, the pacing of ticks, and PMU families.

use crate::abi::family::are_siblings;
use crate::met::{
    pace::Pace,
    stream::hex_line::{HexLine, MAX_COLUMNS},
};
use fastrand::Rng;

#[test]
fn lines_match_the_standard_formatter() {
    let mut random = Rng::with_seed(5);
    for prefix in ["", "dsu_1: ", &"p".repeat(66)] {
        let mut line = HexLine::EMPTY;
        line.set_prefix(prefix.as_bytes());
        let mut check = |values: &[Option<u64>]| {
            let texts: Vec<_> = values
                .iter()
                .map(|value| value.map_or("-".into(), |value| format!("{value:x}")))
                .collect();
            assert_eq!(
                line.format(values.iter().copied()),
                format!("{prefix}{}", texts.join(",")).as_bytes()
            );
        };
        check(&[]);
        check(&[Some(u64::MAX); MAX_COLUMNS]);
        (0..64).for_each(|bit| check(&[Some(1 << bit), Some((1 << bit) - 1)]));
        for _ in 0..20_000 {
            let value =
                |random: &mut Rng| (random.u8(..8) > 0).then(|| random.u64(..) >> random.u32(..64));
            check(
                &(0..random.usize(..=MAX_COLUMNS))
                    .map(|_| value(&mut random))
                    .collect::<Vec<_>>(),
            );
        }
    }
}

/// Runs ticks that take `cost(tick)` each. Returns the ticks missed and the share of time left.
fn run(period: u32, ticks: i64, cost: impl Fn(i64) -> i64) -> (i64, f64) {
    let (mut pace, mut due, mut now, mut missed, mut busy) = (Pace::new(period), 0, 0, 0, 0);
    for tick in 0..ticks {
        now = due.max(now) + cost(tick);
        busy += cost(tick);
        let next = pace.next(due, now);
        (due, missed) = (next, missed + (next - due) / i64::from(period) - 1);
    }
    assert_eq!(
        due,
        (ticks + missed) * i64::from(period),
        "the ticks have left their grid"
    );
    (missed, 1.0 - busy as f64 / due as f64)
}

#[test]
fn any_cost_of_a_tick_leaves_the_cpu_half_of_its_time() {
    for cost in (500..200_000).step_by(500) {
        let (missed, free) = run(10_000, 2000, |_| cost);
        assert!(
            free > 0.49 && (missed == 0) == (cost <= 5000),
            "{cost}: {missed}, {free}"
        );
    }
}

#[test]
fn a_delay_costs_only_the_ticks_that_it_covers() {
    let delayed = |delay| run(10_000, 1000, |tick| if tick == 100 { delay } else { 3000 }).0;
    assert_eq!([delayed(9000), delayed(19_000), delayed(55_000)], [0, 0, 4]);
    assert!((999_990..=1_000_200).contains(&delayed(10_000_000_000)));
}

#[test]
fn instances_of_one_pmu_are_siblings_and_others_are_not() {
    let families = [
        &["dsu_0", "dsu_12", "dsu"][..],
        &["arm_dsu_0", "arm_dsu_1"],
        &["mrvl_ddr_pmu_87e1c0000000", "mrvl_ddr_pmu_c040000"],
        &["imx8_ddr0", "imx8_ddr1"],
        &["hisi_sccl1_l3c0", "hisi_sccl3_l3c1_2"],
        &["hisi_sccl1_ddrc0", "hisi_sccl3_ddrc1_0"],
        &["rockchip_ddr"],
        &["rockchip_dec"],
    ];
    for (one, other) in families
        .iter()
        .flat_map(|one| families.iter().map(move |other| (one, other)))
    {
        assert!(one.iter().all(|first| other
            .iter()
            .all(|second| are_siblings(first, second) == (one == other))));
    }
}

#[test]
fn decimals_are_as_the_standard_library_writes_them() {
    let mut random = fastrand::Rng::with_seed(9);
    let drawn = (0..10_000).map(|_| random.u64(..) >> random.u8(..64));
    for value in drawn.chain([0, 9, 10, 10u64.pow(19), u64::MAX]) {
        assert_eq!(crate::text::decimal(value).to_string(), value.to_string());
    }
}
