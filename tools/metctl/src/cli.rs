// SPDX-License-Identifier: GPL-2.0

//! The command line.

use anyhow::Result;
use clap::{Args, Parser, Subcommand, ValueEnum};
use met_analysis::{AnalysisOptions, Condition, Grouping};
use met_metrics::Request;
use met_model::EventSize;
use std::{ffi::OsString, path::PathBuf, time::Duration};

/// Records, displays and reports hardware counters through met.ko
#[derive(Parser)]
#[command(name = "metctl", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// List the PMUs and their drivers, and explain how to get those that are missing. The exit status is 1 if nothing can be sampled
    Doctor,
    /// List the devices, the metrics that this board can compute, and the events of each kind of PMU
    List(List),
    /// Sample events into a file: while a command runs, for a duration, or until Ctrl-C
    Record(Record),
    /// Show live metrics and rates; the arrow keys scroll, and q quits
    Top(Top),
    /// Summarize a recording: from metctl record, tracefs, trace-cmd or perf script, or a MET log
    Report(Report),
    /// Compare two recordings. The exit status is 1 if a condition holds, and 2 if that cannot be determined
    Diff(Diff),
    /// Write the manual pages
    #[command(hide = true)]
    Manual { directory: PathBuf },
    /// Print a shell's completion script
    #[command(hide = true)]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct List {
    /// Show only the PMUs, metrics, groups or events whose names contain this text
    pub filter: Option<String>,
    /// Load more metrics from a file in perf's JSON format
    #[arg(long, value_name = "FILE")]
    pub metric_file: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Top {
    /// Events, as for record [default: those of -M, or of the metric group overview]
    #[arg(short, long = "event", value_name = "EVENTS")]
    pub events: Vec<String>,
    #[command(flatten)]
    pub metrics: Metrics,
}

#[derive(Args)]
pub struct Record {
    /// Events in perf's syntax, such as cycles,ddr/event=0x65,name=reads/ [default: those of -M, or of the L3 miss ratio, memory bandwidth and IPC]
    #[arg(short, long = "event", value_name = "EVENTS")]
    pub events: Vec<String>,
    /// Samples per second
    #[arg(long, value_name = "HZ", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub rate: u32,
    /// The CPUs for core events, such as 0-3,6 [default: all that are not isolated]
    #[arg(short = 'C', long, value_name = "LIST")]
    pub cpu: Option<String>,
    /// Also record context switches, wake-ups and exec, and read core events at each switch
    #[arg(long)]
    pub sched: bool,
    /// Also record these tracepoints, such as power:cpu_frequency,power:cpu_idle
    #[arg(long, value_name = "SYSTEM:EVENT", value_delimiter = ',')]
    pub trace: Vec<String>,
    /// Stop recording after this duration. A command keeps running until it exits
    #[arg(long, value_name = "SECONDS", value_parser = parse_positive_seconds)]
    pub duration: Option<Duration>,
    /// Keep only this much of the end of the recording, in memory until it stops
    #[arg(long, value_name = "SECONDS", value_parser = parse_positive_seconds)]
    pub last: Option<Duration>,
    /// Stop when a counter's rate or a metric crosses a threshold, such as 'ddr_bandwidth>10GB/s'
    #[arg(long, value_name = "NAME>VALUE", value_parser = Condition::parse_threshold)]
    pub stop_when: Option<Condition>,
    /// Keep recording for this duration after --stop-when holds
    #[arg(long, value_name = "SECONDS", default_value = "0", value_parser = parse_seconds, requires = "stop_when")]
    pub after: Duration,
    /// The output file; - is standard output. An existing file is renamed to FILE.old
    #[arg(short, long, value_name = "FILE", default_value = "met.trace")]
    pub output: PathBuf,
    /// The command and its arguments. metctl exits with its status
    #[arg(trailing_var_arg = true)]
    pub command: Vec<OsString>,
    #[command(flatten)]
    pub metrics: Metrics,
}

#[derive(Args)]
#[command(next_help_heading = "Metrics")]
pub struct Metrics {
    /// Metrics, metric groups or .json metric files, such as ipc,memory; see metctl list
    #[arg(
        id = "metric",
        short = 'M',
        long,
        value_name = "METRICS",
        value_delimiter = ','
    )]
    names: Vec<String>,
    /// Load more metrics from a file in perf's JSON format
    #[arg(long, value_name = "FILE")]
    metric_file: Vec<PathBuf>,
    /// The bytes that one EVENT transfers, for bandwidth. Without EVENT, one DDR read or write
    #[arg(long, value_name = "[EVENT=]BYTES", value_parser = parse_event_size)]
    bytes_per_event: Vec<EventSize>,
}

impl Metrics {
    /// Loads the metric files.
    pub fn to_request(&self) -> Result<Request> {
        Request::new(&self.names, &self.metric_file, self.bytes_per_event.clone())
    }
}

#[derive(Args)]
pub struct Window {
    /// Ignore data before this time, in seconds from the recording's start
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    from: Option<Duration>,
    /// Ignore data after this time
    #[arg(long, value_name = "SECONDS", value_parser = parse_positive_seconds)]
    to: Option<Duration>,
}

impl Window {
    pub fn to_analysis_options(
        &self,
        metrics: &Metrics,
        grouping: Option<Grouping>,
    ) -> Result<AnalysisOptions> {
        Ok(AnalysisOptions {
            request: metrics.to_request()?,
            from: self.from,
            to: self.to,
            grouping,
        })
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum By {
    /// The time between the markers B|pid|name and E|pid, or S and F, in trace_marker
    #[value(alias = "phases")]
    Phase,
    /// Each thread's core events, in a recording with --sched
    #[value(alias = "tasks")]
    Task,
    /// The core events of each process's threads together
    #[value(alias = "processes")]
    Process,
}

#[derive(Args)]
pub struct Report {
    /// The recording, which can be compressed with gzip or zstd; - is standard input
    #[arg(default_value = "met.trace")]
    pub file: PathBuf,
    #[command(flatten)]
    pub window: Window,
    /// Report the values of each phase, task or process
    #[arg(long, ignore_case = true, conflicts_with_all = ["samples", "wide"])]
    pub by: Option<By>,
    /// Add a row for each CPU and PMU to the text report. CSV and JSON always have them
    #[arg(long)]
    pub per_cpu: bool,
    /// Print the totals and rates as CSV
    #[arg(long, conflicts_with = "json")]
    pub csv: bool,
    /// With --csv, print every sample instead
    #[arg(long, requires = "csv", conflicts_with_all = ["json", "text"], group = "rows")]
    pub samples: bool,
    /// With --csv, print a row for each sampling period instead, with every rate and metric
    #[arg(long, requires = "csv", conflicts_with_all = ["json", "text"], group = "rows")]
    pub wide: bool,
    /// With --wide, repeat the last value where nothing was measured
    #[arg(long, requires = "wide", conflicts_with_all = ["json", "text", "samples", "metric_rows", "by"])]
    pub fill: bool,
    /// With --csv, print the metrics instead
    #[arg(long = "metrics", requires = "csv", conflicts_with_all = ["json", "text"], group = "rows")]
    pub metric_rows: bool,
    /// Print the whole report as JSON
    #[arg(long)]
    pub json: bool,
    /// Print the recording itself as ftrace text
    #[arg(long, conflicts_with_all = ["csv", "json", "from", "to", "by"])]
    pub text: bool,
    /// Also write a Perfetto trace with metrics, counters, phases and tasks; - is standard output
    #[arg(long, value_name = "FILE")]
    pub perfetto: Option<PathBuf>,
    /// Also write a self-contained HTML report with a timeline; - is standard output
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    #[command(flatten)]
    pub metrics: Metrics,
}

#[derive(Args)]
pub struct Diff {
    /// The baseline recording
    pub a: PathBuf,
    /// The new recording
    pub b: PathBuf,
    /// Fail on a change such as 'inst_retired>+10%' or 'PHASE:ipc<-5%', or on a threshold in B such as 'l3_miss_ratio>40'
    #[arg(long, value_name = "NAME>CHANGE", value_parser = Condition::parse)]
    pub fail_if: Vec<Condition>,
    #[command(flatten)]
    pub window: Window,
    /// Add a row for each CPU and PMU to the text. CSV and JSON always have them
    #[arg(long)]
    pub per_cpu: bool,
    /// Print the comparison as CSV
    #[arg(long, conflicts_with = "json")]
    pub csv: bool,
    /// Print the comparison as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub metrics: Metrics,
}

fn parse_event_size(text: &str) -> Result<EventSize, String> {
    let (event, size) = text
        .rsplit_once('=')
        .map_or((None, text), |(event, size)| (Some(event.to_owned()), size));
    let size_bytes = size
        .trim()
        .parse()
        .ok()
        .filter(|&size_bytes| size_bytes > 0);
    Ok((
        event,
        size_bytes.ok_or("BYTES must be an integer greater than 0")?,
    ))
}

fn parse_seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.trim().trim_end_matches('s').parse().ok();
    let seconds = seconds.filter(|seconds| (0.0..1e9).contains(seconds));
    Ok(Duration::from_secs_f64(seconds.ok_or(
        "SECONDS must be a number from 0 to 1e9, such as 2.5",
    )?))
}

fn parse_positive_seconds(text: &str) -> Result<Duration, String> {
    let duration = Some(parse_seconds(text)?).filter(|duration| !duration.is_zero());
    Ok(duration.ok_or("SECONDS must be greater than 0")?)
}
