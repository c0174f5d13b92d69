// SPDX-License-Identifier: GPL-2.0

//! `metctl top`.

mod gauges;
mod screen;
#[cfg(test)]
mod tests;

use crate::cli;
use anyhow::{ensure, Result};
use gauges::Gauges;
use met_capture::LiveSession;
use ratatui::{
    crossterm::event::{self, Event, KeyCode, KeyModifiers},
    layout::Rect,
    DefaultTerminal, TerminalOptions, Viewport,
};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::{
    env,
    io::IsTerminal,
    sync::{
        atomic::{AtomicBool, Ordering},
        Arc,
    },
    time::{Duration, Instant},
};

const SAMPLE_RATE_HZ: u32 = 20;
const REFRESH_INTERVAL: Duration = Duration::from_millis(250);
const PAGE_ROW_COUNT: usize = 20;

fn open_terminal() -> Result<DefaultTerminal> {
    let terminal = ratatui::try_init()?;
    if terminal.size()?.height > 0 {
        return Ok(terminal);
    }
    // A serial console does not know its size.
    let viewport = Viewport::Fixed(Rect::new(0, 0, 80, 24));
    Ok(ratatui::try_init_with_options(TerminalOptions {
        viewport,
    })?)
}

/// Returns whether the locale's encoding is UTF-8. Most boards set no locale and have a UTF-8 terminal.
fn is_utf8_locale() -> bool {
    let mut locales = ["LC_ALL", "LC_CTYPE", "LANG"]
        .into_iter()
        .filter_map(|name| env::var(name).ok());
    let locale = locales.find(|locale| !locale.is_empty());
    locale.is_none_or(|locale| locale.to_lowercase().replace('-', "").contains("utf8"))
}

fn run_event_loop(
    terminal: &mut DefaultTerminal,
    mut session: LiveSession,
    is_stopped: &AtomicBool,
) -> Result<()> {
    let (mut gauges, mut scroll_offset, is_utf8) = (Gauges::default(), 0, is_utf8_locale());
    let mut deadline = Instant::now() + REFRESH_INTERVAL;
    while !is_stopped.load(Ordering::Relaxed) {
        terminal.draw(|frame| screen::draw_screen(frame, &gauges, &mut scroll_offset, is_utf8))?;
        if !event::poll(deadline.saturating_duration_since(Instant::now()))? {
            deadline = Instant::now() + REFRESH_INTERVAL;
            session.poll(&mut gauges.monitor)?;
            gauges.refresh(session.get_registry())?;
        } else if let Event::Key(key) = event::read()? {
            match key.code {
                KeyCode::Char('q') | KeyCode::Esc => break,
                KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => break,
                KeyCode::Down => scroll_offset += 1,
                KeyCode::Up => scroll_offset = scroll_offset.saturating_sub(1),
                KeyCode::PageDown => scroll_offset += PAGE_ROW_COUNT,
                KeyCode::PageUp => scroll_offset = scroll_offset.saturating_sub(PAGE_ROW_COUNT),
                _ => {}
            }
        }
    }
    Ok(())
}

pub fn run(options: &cli::Top) -> Result<()> {
    ensure!(
        std::io::stdout().is_terminal(),
        "top needs a terminal; for a file, use metctl record"
    );
    let is_stopped = Arc::new(AtomicBool::new(false));
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, is_stopped.clone())?;
    }

    let mut warnings = Vec::new();
    let session = LiveSession::start(
        &options.events,
        &options.metrics.to_request()?,
        SAMPLE_RATE_HZ,
        &mut warnings,
    );
    warnings
        .iter()
        .for_each(|warning| eprintln!("metctl: {warning}"));
    let session = session?;
    let result = open_terminal()
        .and_then(|mut terminal| run_event_loop(&mut terminal, session, &is_stopped));
    ratatui::restore();
    result
}
