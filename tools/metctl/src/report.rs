// SPDX-License-Identifier: GPL-2.0

//! `metctl report`.

use crate::cli::{self, By};
use anyhow::{ensure, Context, Result};
use met_analysis::{analyze, Grouping, Summary};
use met_export::{
    csv, html, json, perfetto,
    text::{self, Breakdown},
};
use met_trace::Recording;
use std::{
    fs::{self, File},
    io::{self, BufWriter, IsTerminal, Write},
    os::unix::fs::MetadataExt,
    path::Path,
};

const BUFFER_SIZE_BYTES: usize = 1 << 16;

type Exporter = fn(&mut dyn Write, &Recording, &Summary) -> Result<()>;

fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

/// Opens the output `path`, which must not be the recording at `recording_path`.
fn open_output(path: &Path, recording_path: &Path) -> Result<Box<dyn Write>> {
    if is_standard_stream(path) {
        return Ok(Box::new(io::stdout().lock()));
    }
    let get_file_id = |path| fs::metadata(path).map(|it| (it.dev(), it.ino())).ok();
    let recording_path = if is_standard_stream(recording_path) {
        Path::new("/proc/self/fd/0")
    } else {
        recording_path
    };
    ensure!(
        get_file_id(path) != get_file_id(recording_path),
        "{} is the recording itself",
        path.display()
    );
    Ok(Box::new(File::create(path).with_context(|| {
        format!("cannot write {}", path.display())
    })?))
}

/// Returns whether `--html` or `--perfetto` writes to standard output, in place of the report.
fn check_standard_output(options: &cli::Report) -> Result<bool> {
    let [is_html, is_perfetto] = [&options.html, &options.perfetto]
        .map(|path| path.as_deref().is_some_and(is_standard_stream));
    let outputs = [
        is_html,
        is_perfetto,
        options.csv,
        options.json,
        options.text,
    ];
    ensure!(
        outputs
            .into_iter()
            .filter(|&is_selected| is_selected)
            .count()
            <= 1,
        "only one of --csv, --json, --text, --html - and --perfetto - can use standard output"
    );
    ensure!(
        !(is_perfetto && io::stdout().is_terminal()),
        "--perfetto writes binary data, and standard output is a terminal"
    );
    Ok(is_html || is_perfetto)
}

pub fn run(options: &cli::Report) -> Result<()> {
    let exports_to_standard_output = check_standard_output(options)?;
    let (breakdown, grouping) = match options.by {
        None => (None, None),
        Some(By::Phase) => (Some(Breakdown::Phase), None),
        Some(By::Task) => (Some(Breakdown::Task), Some(Grouping::Task)),
        Some(By::Process) => (Some(Breakdown::Process), Some(Grouping::Process)),
    };
    let recording = Recording::open(&options.file)?;
    let summary = analyze(
        &recording,
        &options
            .window
            .to_analysis_options(&options.metrics, grouping)?,
    )?;
    ensure!(
        breakdown != Some(Breakdown::Phase) || !summary.phases.is_empty(),
        "there are no phases: have the program write 'B|pid|name' and 'E|pid' to trace_marker"
    );

    let exporters: [(_, Exporter); 2] = [
        (&options.html, html::write_report),
        (&options.perfetto, perfetto::write_trace),
    ];
    for (path, export) in exporters {
        if let Some(path) = path {
            let mut out =
                BufWriter::with_capacity(BUFFER_SIZE_BYTES, open_output(path, &options.file)?);
            export(&mut out, &recording, &summary)?;
            out.flush()
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
    }

    // These formats cannot hold warnings.
    if options.csv || options.text || exports_to_standard_output {
        text::list_warnings(&summary)
            .iter()
            .for_each(|warning| eprintln!("metctl: {warning}"));
    }
    let mut out = BufWriter::with_capacity(BUFFER_SIZE_BYTES, io::stdout().lock());
    match options {
        _ if exports_to_standard_output => {}
        _ if options.json => json::write_report(&mut out, &summary, breakdown)?,
        _ if options.text => met_trace::write_text(&recording, &mut out)?,
        _ if options.samples => csv::write_samples(&mut out, &recording, &summary)?,
        _ if options.wide => csv::write_wide(&mut out, &recording, &summary, options.fill)?,
        _ if options.csv => {
            if let Some(warning) =
                csv::write_summary(&mut out, &summary, breakdown, options.metric_rows)?
            {
                eprintln!("metctl: {warning}");
            }
        }
        _ => text::write_report(&mut out, &summary, breakdown, options.per_cpu)?,
    }
    Ok(out.flush()?)
}
