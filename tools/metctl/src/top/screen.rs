// SPDX-License-Identifier: GPL-2.0

//! What `top` draws.

use super::gauges::{Gauge, GaugeKind, Gauges};
use met_export::number::{format_decimal, format_marked, format_si};
use met_model::Value;
use ratatui::{layout::Rect, style::Stylize, symbols::bar, text::Line, widgets::Sparkline, Frame};

const VALUE_WIDTH: usize = 10;
const UNIT_WIDTH: usize = 4;

/// The least width that a line keeps for its values and their history.
const MIN_VALUES_WIDTH: usize = 40;

/// The peak's height in a sparkline, which takes integers.
const BAR_HEIGHT: f64 = 1000.0;

enum Row<'a> {
    Gauge(&'a Gauge<'a>),
    Title(String),
    Cells(String),
}

const ASCII_BARS: bar::Set<'static> = bar::Set {
    full: "#",
    seven_eighths: "#",
    three_quarters: "*",
    five_eighths: "+",
    half: "=",
    three_eighths: ":",
    one_quarter: ".",
    one_eighth: "_",
    empty: " ",
};

impl Gauge<'_> {
    fn format_value(&self, value: Option<Value>) -> String {
        let (number, quality) = (
            value.map(|it| it.number),
            value.map(|it| it.quality).unwrap_or_default(),
        );
        match self.kind {
            GaugeKind::Counter if value.is_none() => "gap".into(),
            GaugeKind::Counter => format_marked(number, quality, format_si),
            _ => format_marked(number, quality, format_decimal),
        }
    }

    fn format_latest(&self) -> String {
        self.format_value(self.values.front().copied().flatten())
    }

    fn draw_line(&self, frame: &mut Frame<'_>, line: Rect, width: usize, is_utf8: bool) {
        let peak = self
            .values
            .iter()
            .flatten()
            .copied()
            .max_by(|left, right| left.number.total_cmp(&right.number));
        let (name, unit, latest, highest) = (
            self.name,
            self.unit,
            self.format_latest(),
            self.format_value(peak),
        );
        let text = Line::from(format!(
            "{name:width$.width$} {latest:>VALUE_WIDTH$} {highest:>VALUE_WIDTH$} {unit:UNIT_WIDTH$} "
        ));
        // ratatui's layout solver would take most of the program's time if it ran for each row.
        let width = line.width.min(text.width() as u16);
        let left = Rect { width, ..line };
        let right = Rect::new(left.right(), line.y, line.width - width, line.height);
        frame.render_widget(text, left);

        let get_height = |value: &Option<Value>| {
            Some((BAR_HEIGHT * value.as_ref()?.number / peak?.number) as u64)
        };
        let bars =
            Sparkline::default().data(self.values.iter().take(right.width.into()).map(get_height));
        let bars = bars.bar_set(if is_utf8 {
            bar::NINE_LEVELS
        } else {
            ASCII_BARS
        });
        frame.render_widget(
            bars.max(BAR_HEIGHT as u64).absent_value_symbol("-").cyan(),
            right,
        );
    }
}

/// The latest values of one metric, as many scopes to a line as fit.
fn make_grid<'a>(metric: &str, gauges: &[Gauge<'_>], width: usize) -> Vec<Row<'a>> {
    let make_cell = |gauge: &Gauge<'_>| {
        let scope = gauge.name.split('/').next().unwrap_or_default();
        let number = scope.strip_prefix("cpu").map(|number| format!("{number}:"));
        (number.unwrap_or(format!("{scope} ")), gauge.format_latest())
    };
    let cells: Vec<_> = gauges.iter().map(make_cell).collect();
    let widths = cells
        .iter()
        .map(|(scope, value)| (scope.len(), value.len()));
    let (left, right) = widths.fold((0, 6), |all, own| (all.0.max(own.0), all.1.max(own.1)));
    let lines = cells
        .chunks(((width + 1) / (left + right + 1)).max(1))
        .map(|cells| {
            let cells = cells
                .iter()
                .map(|(scope, value)| format!("{scope:>left$}{value:<right$}"));
            Row::Cells(Vec::from_iter(cells).join(" "))
        });
    let scope_kind = if gauges[0].name.starts_with("cpu") {
        "CPU"
    } else {
        "PMU"
    };
    let title = format!("{metric} by {scope_kind} {}", gauges[0].unit);
    [Row::Title(title)].into_iter().chain(lines).collect()
}

/// Each gauge has a line of its own, unless the metrics would then not fit the screen.
fn make_rows<'a>(gauges: &'a [Gauge<'a>], area: Rect) -> Vec<Row<'a>> {
    let metric_count = gauges
        .iter()
        .filter(|it| it.kind != GaugeKind::Counter)
        .count();
    let needs_grid = metric_count + 2 > area.height.into();
    let runs = gauges.chunk_by(|left, right| left.kind == right.kind);
    let rows = runs.flat_map(|run| match run[0].kind {
        GaugeKind::Instance(metric) if needs_grid => make_grid(metric, run, area.width.into()),
        _ => run.iter().map(Row::Gauge).collect(),
    });
    rows.collect()
}

/// Limits `scroll_offset` to the number of rows.
pub fn draw_screen(
    frame: &mut Frame<'_>,
    gauges: &Gauges,
    scroll_offset: &mut usize,
    is_utf8: bool,
) {
    let (area, all) = (frame.area(), gauges.list_gauges());
    let mut rows = make_rows(&all, area);
    if gauges.monitor.lacks_ddr_size() {
        let hint = "For bandwidth in MB/s, give an operation's size with --bytes-per-event.";
        rows.insert(0, Row::Cells(hint.into()));
    }
    *scroll_offset = (*scroll_offset).min((rows.len() + 1).saturating_sub(area.height.into()));

    let longest = all.iter().map(|it| it.name.chars().count()).max();
    let width = longest
        .unwrap_or(0)
        .min(usize::from(area.width).saturating_sub(MIN_VALUES_WIDTH))
        .max(8);
    let title = format!(
        "{:width$} {:>VALUE_WIDTH$} {:>VALUE_WIDTH$} {:UNIT_WIDTH$} latest first",
        "q quits", "now", "peak", ""
    );
    let mut lines = area.rows();
    if let Some(line) = lines.next() {
        frame.render_widget(Line::from(title).reversed(), line);
    }
    for (row, line) in rows.into_iter().skip(*scroll_offset).zip(lines) {
        match row {
            Row::Gauge(gauge) => gauge.draw_line(frame, line, width, is_utf8),
            Row::Title(text) => frame.render_widget(Line::from(text).bold(), line),
            Row::Cells(text) => frame.render_widget(text, line),
        }
    }
}
