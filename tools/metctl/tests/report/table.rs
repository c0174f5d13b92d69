// SPDX-License-Identifier: GPL-2.0

//! The output of `--csv`, parsed.

pub struct Table {
    pub titles: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    #[track_caller]
    pub fn from_report(recording: impl AsRef<[u8]>, options: &str) -> Self {
        let options: Vec<_> = options.split_whitespace().chain(["--csv"]).collect();
        let text = crate::run_report(recording, &options).0.unwrap();
        let mut reader = csv::Reader::from_reader(text.as_bytes());
        Self {
            titles: reader.headers().unwrap().iter().map(Into::into).collect(),
            rows: reader.deserialize().map(Result::unwrap).collect(),
        }
    }

    pub fn get_column(&self, title: &str) -> Vec<&str> {
        let index = self.titles.iter().position(|it| it == title).expect(title);
        self.rows.iter().map(|row| row[index].as_str()).collect()
    }

    /// Requires each column's value in `expected_values`, in the row that starts with `key`.
    #[track_caller]
    pub fn assert_row(&self, key: &str, expected_values: &[(&str, f64)]) {
        let mut rows = self.rows.iter();
        let row = rows.position(|row| row.join(",").starts_with(&format!("{key},")));
        let row = row.unwrap_or_else(|| panic!("no {key} in {:?}", self.rows));
        for &(title, expected) in expected_values {
            let actual = self.get_column(title)[row].parse().unwrap_or(f64::NAN);
            assert!(
                (actual - expected).abs() <= 1e-6 * expected.abs(),
                "the {title} of {key} is {actual}, not {expected}"
            );
        }
    }

    #[track_caller]
    pub fn assert_means(&self, means: &[(&str, f64)]) {
        for &(key, mean) in means {
            self.assert_row(key, &[("mean", mean)]);
        }
    }
}
