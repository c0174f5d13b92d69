// SPDX-License-Identifier: GPL-2.0

//! Aligned columns of text.

use std::fmt;

/// A cell that is wider than this does not widen its column.
const MAX_COLUMN_WIDTH: usize = 48;

const COLUMN_GAP: usize = 2;

/// The width that text reports fit into.
pub(crate) const LINE_WIDTH: usize = 100;

/// A table whose first row has the titles. It displays as nothing if it has no other row, and is
/// split into several tables, each with the first column, if it is wider than [`LINE_WIDTH`].
pub(crate) struct Table {
    /// `<` or `>` for each column. The last one also applies to further columns.
    alignments: Vec<u8>,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub(crate) fn new(
        alignments: &str,
        titles: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self {
            alignments: alignments.into(),
            rows: vec![titles.into_iter().map(Into::into).collect()],
        }
    }

    pub(crate) fn push_row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().collect());
    }

    fn write_columns(
        &self,
        f: &mut fmt::Formatter<'_>,
        columns: &[usize],
        widths: &[usize],
    ) -> fmt::Result {
        for row in &self.rows {
            let mut line = String::new();
            for &column in columns.iter().filter(|&&column| column < row.len()) {
                let (cell, width) = (&row[column], widths[column]);
                line += &match self.alignments.get(column).or(self.alignments.last()) {
                    Some(b'>') => format!("{cell:>width$}{:COLUMN_GAP$}", ""),
                    _ => format!("{cell:width$}{:COLUMN_GAP$}", ""),
                };
            }
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.rows.len() < 2 {
            return Ok(());
        }
        let get_width = |column: usize| {
            let cells = self.rows.iter().filter_map(|row| row.get(column));
            cells
                .map(|cell| cell.chars().count().min(MAX_COLUMN_WIDTH))
                .max()
        };
        let widths: Vec<_> = (0..).map_while(get_width).collect();
        let (mut columns, mut line_width) = (vec![0], widths[0]);
        for column in (1..widths.len()).filter(|&column| widths[column] > 0) {
            if line_width + COLUMN_GAP + widths[column] > LINE_WIDTH && columns.len() > 1 {
                self.write_columns(f, &columns, &widths)?;
                writeln!(f)?;
                (columns, line_width) = (vec![0], widths[0]);
            }
            columns.push(column);
            line_width += COLUMN_GAP + widths[column];
        }
        self.write_columns(f, &columns, &widths)
    }
}
