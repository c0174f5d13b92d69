// SPDX-License-Identifier: GPL-2.0

//! The selection parser.

use crate::{
    met::{
        selection::{self, Fault, Item, Problem},
        terms::{resolve, Definition, Vocabulary},
    },
    text::Text,
};
use fastrand::Rng;

/// Whether it is a core PMU.
struct Pmu(bool);

impl Vocabulary for Pmu {
    fn is_own_name(&self, word: &str) -> bool {
        word == "pmu"
    }

    fn is_core(&self) -> bool {
        self.0
    }

    fn event(&self, name: &str) -> Option<Definition> {
        Text::new(match name.to_lowercase().as_str() {
            "read-bytes" => "event=0x12,edge",
            "by_id" => "event=3,id=?",
            _ => return None,
        })
    }

    fn format(&self, name: &str) -> Option<Definition> {
        Text::new(match name.to_lowercase().as_str() {
            "event" => "config:0-7,32-35",
            "edge" => "config:18",
            "id" => "config2:4-11",
            _ => return None,
        })
    }
}

fn items(text: &str) -> Result<Vec<Item<'_>>, Problem<'_>> {
    let mut items = Vec::new();
    selection::parse(text, true, |item| {
        items.push(item);
        Ok(())
    })
    .map(|()| items)
}

fn written(items: &[Item<'_>]) -> String {
    let mut text = String::new();
    selection::write(&mut text, items.iter().copied()).unwrap();
    text
}

#[test]
fn items_resolve_as_perf_resolves_them() {
    for (item, expected) in [
        ("010", Ok([10, 0, 0])),
        ("0XfF", Ok([0xff, 0, 0])),
        ("event=0xabc", Ok([0xa_0000_00bc, 0, 0])),
        ("Read-Bytes", Ok([0x4_0012, 0, 0])),
        ("pmu/read-bytes/", Ok([0x4_0012, 0, 0])),
        ("read-bytes/edge=0", Ok([0x12, 0, 0])),
        ("edge=0/read-bytes", Ok([0x12, 0, 0])),
        ("by_id/id=0x21/config1=7/label=Gpu", Ok([3, 7, 0x210])),
        ("by_id", Err(Fault::MissingField)),
        ("event=0x1000", Err(Fault::TooWide)),
        ("other/read-bytes/", Err(Fault::UnknownEvent)),
        ("0x", Err(Fault::Number)),
        ("/", Err(Fault::NoEvent)),
    ] {
        assert_eq!(
            resolve(item, &Pmu(false))
                .map(|resolved| resolved.attr.plain_config().unwrap())
                .map_err(|problem| problem.0),
            expected,
            "{item}"
        );
    }
}

#[test]
fn generic_events_and_exclusions_are_described_as_they_were_asked_for() {
    for (is_core, item, expected) in [
        (true, "Cycles/exclude=HK", Ok("hardware=0/exclude=kh")),
        (true, "instructions", Ok("hardware=1")),
        (true, "0xff", Ok("hardware=0")),
        (true, "config=0xff", Ok("0xff")),
        (true, "cache=0x10002/label=L1%3Amiss", Ok("cache=65538")),
        (true, "hardware=1/read-bytes", Err(Fault::TwoEvents)),
        (true, "1/exclude=x", Err(Fault::Exclusion)),
        (false, "1/config3=2", Ok("0x1:0x0:0x0:0x2")),
        (false, "cycles", Err(Fault::UnknownEvent)),
        (false, "hardware=0", Err(Fault::UnknownField)),
    ] {
        let found = resolve(item, &Pmu(is_core)).map(|it| it.attr.to_string());
        assert_eq!(found.as_deref().map_err(|it| it.0), expected, "{item}");
    }
}

#[test]
fn braces_make_groups() {
    let groups = |text| items(text).map(|it| written(&it)).map_err(|it| it.0);
    assert_eq!(
        groups("{ a, b } {c},d 2:{e,f,}").unwrap(),
        "{a,b},c,d 2:{e,f}"
    );
    for text in ["{a", "a}", "{a,{b}}", "{a 2:b}"] {
        assert_eq!(groups(text), Err(Fault::Braces), "{text}");
    }
}

#[test]
fn any_spelling_of_a_selection_gives_its_events() {
    let mut random = Rng::with_seed(11);
    for _ in 0..20_000 {
        let (mut text, mut expected) = (String::new(), Vec::new());
        for group in 0..random.usize(1..4) {
            let (list, on_cpu_2) = [
                ("", true),
                ("2:", true),
                ("0,3-4:", false),
                ("1-3: ", true),
                ("ALL:", true),
            ][random.usize(usize::from(group > 0)..5)];
            text += list;
            for index in 0..random.usize(1..6) {
                let code = random.u64(..256);
                text += if index == 0 {
                    ""
                } else {
                    [",", ", ", " ", "\t", "\r\n", " ,, "][random.usize(..6)]
                };
                text += &[
                    format!("{code}"),
                    format!("0{code}"),
                    format!("{code:#x}"),
                    format!("0X{code:04X}"),
                    format!("Event={code}"),
                ][random.usize(..5)];
                expected.push((code, on_cpu_2));
            }
            text += ["\n", " ", "\r\n"][random.usize(..3)];
        }

        let meaning = |text: &str| -> Vec<_> {
            items(text)
                .unwrap()
                .iter()
                .map(|item| {
                    (
                        resolve(item.event, &Pmu(false)).unwrap().code,
                        item.is_for(2),
                    )
                })
                .collect()
        };
        assert_eq!(meaning(&text), expected, "{text:?}");
        assert_eq!(
            meaning(&written(&items(&text).unwrap())),
            expected,
            "{text:?}"
        );
    }
}

#[test]
fn noise_is_refused_in_one_printable_line_or_reads_back_the_same() {
    let pieces = [
        "0",
        "7",
        "x",
        "-",
        ",",
        ":",
        "/",
        "=",
        " ",
        "\n",
        "all",
        "event",
        "label=",
        "by_id",
        "é",
        "\0",
        "\u{1b}",
        "|",
        "{",
        "}",
        "99999999999",
    ];
    let (mut random, mut verdicts) = (Rng::with_seed(13), [0; 2]);
    for _ in 0..200_000 {
        let text: String = (0..random.usize(..10))
            .map(|_| pieces[random.usize(..pieces.len())])
            .collect();
        let parsed = items(&text).and_then(|items| {
            items
                .iter()
                .try_for_each(|item| resolve(item.event, &Pmu(false)).map(drop))
                .map(|()| items)
        });
        verdicts[usize::from(parsed.is_ok())] += 1;
        match parsed {
            Ok(parsed) => assert_eq!(items(&written(&parsed)), Ok(parsed), "{text:?}"),
            Err(problem) => {
                assert!(text.contains(problem.1));
                assert!(
                    problem
                        .to_string()
                        .bytes()
                        .all(|byte| (b' '..=b'~').contains(&byte)),
                    "{text:?}"
                );
            }
        }
    }
    assert!(verdicts.iter().all(|&count| count > 10_000));
}
