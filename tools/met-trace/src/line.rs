// SPDX-License-Identifier: GPL-2.0

//! The columns of a line of text from tracefs, trace-cmd or perf script.

use memchr::{memchr, memchr_iter, memrchr};
use std::fmt::{self, Display};

/// The width of the task column. A task's name is shorter, so it cannot imitate the later columns.
const TASK_WIDTH: usize = 16;
const LATENCY_TASK_WIDTH: usize = 8;

/// The width of the timestamp column for clocks that count ticks.
const TICKS_WIDTH: usize = 12;

/// The timestamp and the event's name end within this many bytes.
const MAX_PREFIX_WIDTH: usize = 400;

/// The text that MET's header lines have instead of a task.
const MET_INFO: &[u8] = b"met-info [";

/// The value of each byte as a hexadecimal digit, or 255 if it is not one.
static HEXADECIMAL_VALUES: [u8; 256] = {
    let (mut values, mut value) = ([u8::MAX; 256], 0);
    while value < 16 {
        let digit = b"0123456789abcdef"[value as usize];
        values[digit as usize] = value;
        values[digit.to_ascii_uppercase() as usize] = value;
        value += 1;
    }
    values
};

/// The event name of a write to `trace_marker`, and of a rate of `met_tracks`.
pub(crate) const MARKER_EVENT: &[u8] = b"tracing_mark_write";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Timestamp {
    Nanoseconds(u64),
    /// From a clock such as `counter`.
    Ticks(u64),
}

/// `BUFFER: TASK-PID (TGID) [CPU] FLAGS TIME: EVENT: TEXT`, or the same in the latency format.
pub(crate) struct Line<'a> {
    /// The columns before the CPU: the buffer, the task and its IDs.
    task_columns: &'a [u8],
    task_width: usize,
    pub cpu: u32,
    pub timestamp: Timestamp,
    pub event: &'a [u8],
    pub text: &'a [u8],
}

/// Displays the columns before an event's name, in the default format of tracefs.
pub(crate) struct LinePrefix<'a, I> {
    pub task: &'a str,
    pub ids: I,
    pub cpu: u32,
    pub time_ns: u64,
}

impl<I: Display> Display for LinePrefix<'_, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            ids, cpu, time_ns, ..
        } = self;
        let (seconds, micros) = (time_ns / 1_000_000_000, time_ns % 1_000_000_000 / 1000);
        // Perfetto would parse a bracket in the name as the start of the CPU column.
        let task = self.task.replace('[', "(");
        write!(
            f,
            "{task:>16}-{ids:<7} [{cpu:03}] ..... {seconds:5}.{micros:06}: "
        )
    }
}

pub(crate) fn parse_decimal(digits: &[u8]) -> Option<u64> {
    if digits.is_empty() || digits.len() > 19 {
        return None;
    }
    digits.iter().try_fold(0, |value, digit| {
        digit
            .is_ascii_digit()
            .then(|| value * 10 + u64::from(digit - b'0'))
    })
}

pub(crate) fn parse_hexadecimal(digits: &[u8]) -> Option<u64> {
    let digits = digits.strip_prefix(b"0x").unwrap_or(digits);
    if digits.is_empty() || digits.len() > 16 {
        return None;
    }
    digits.iter().try_fold(0, |value, &digit| {
        let digit = HEXADECIMAL_VALUES[usize::from(digit)];
        (digit < 16).then_some((value << 4) | u64::from(digit))
    })
}

/// Splits at the first `separator`.
pub(crate) fn split_once(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let index = bytes.iter().position(|&byte| byte == separator)?;
    Some((&bytes[..index], &bytes[index + 1..]))
}

/// Splits off the last word, and the spaces before it.
fn split_last_word(bytes: &[u8]) -> (&[u8], &[u8]) {
    let start = bytes.iter().rposition(|&byte| byte == b' ');
    let (rest, word) = bytes.split_at(start.map_or(0, |space| space + 1));
    (rest.trim_ascii_end(), word)
}

/// Splits off a word that ends with a colon.
fn split_name(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (name, _) = split_once(&bytes[..bytes.len().min(MAX_PREFIX_WIDTH)], b':')?;
    Some((name.trim_ascii(), &bytes[name.len() + 1..]))
}

/// Returns whether `name` is the system in perf script's `SYSTEM:EVENT: `, given the `rest` after it.
#[inline]
fn is_system(name: &[u8], rest: &[u8]) -> bool {
    let is_identifier = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
    let length = rest.iter().take_while(is_identifier).count();
    length > 0
        && rest.get(length) == Some(&b':')
        && !name.starts_with(b"mp_")
        && name != MARKER_EVENT
}

/// Reduces `FUNCTION.isra.0+0x74/0x1d0 [MODULE] <ADDRESS>` to `FUNCTION`.
///
/// Markers and MET's lines are named after the function that wrote them. The compiler, and the
/// tracefs options `sym-offset` and `sym-addr`, each add one of these suffixes.
#[inline]
fn strip_symbol_suffix(name: &[u8]) -> &[u8] {
    let index = name
        .iter()
        .position(|byte| matches!(byte, b'+' | b' ' | b'.'));
    match name.split_at(index.unwrap_or(name.len())) {
        (_, [b' ', b'<', b'-', ..]) => name,
        (function, [b'.', ..] | [b'+', b'0', b'x', ..] | [b' ', b'<' | b'[', ..]) => function,
        _ => name,
    }
}

impl Timestamp {
    fn parse(word: &[u8]) -> Option<Self> {
        if let Some((seconds, fraction)) = split_once(word, b'.') {
            let scale = 10u64.pow(9u32.checked_sub(fraction.len() as u32)?);
            let seconds = parse_decimal(seconds)?.checked_mul(1_000_000_000)?;
            return Some(Self::Nanoseconds(
                seconds.checked_add(parse_decimal(fraction)? * scale)?,
            ));
        }
        // The latency format can append one character that classifies the delay to the next line.
        match split_once(word, b'u') {
            Some((micros, [b's'] | [b's', _])) => {
                Some(Self::Nanoseconds(parse_decimal(micros)?.checked_mul(1000)?))
            }
            _ => parse_decimal(word).map(Self::Ticks),
        }
    }

    /// Returns the time in ns, unless the clock counts ticks.
    #[inline]
    pub fn to_ns(self) -> Option<u64> {
        match self {
            Self::Nanoseconds(time_ns) => Some(time_ns),
            Self::Ticks(_) => None,
        }
    }
}

impl<'a> Line<'a> {
    #[inline]
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let mut colons = memchr_iter(b':', &line[..line.len().min(MAX_PREFIX_WIDTH)]);
        let mut parsed =
            colons.find_map(|index| Self::parse_prefix(&line[..index], &line[index + 1..]))?;

        let (mut event, mut text) = split_name(parsed.text)?;
        if event.starts_with(b"(+") {
            // trace-cmd report --ts-diff
            event = split_last_word(event).1;
        }
        // trace-cmd prints `print: FUNCTION: TEXT`, and perf script `SYSTEM:EVENT: TEXT`.
        let is_print = event == b"print";
        if is_print
            || matches!(event, b"bprint" | b"bputs" | b"met" | b"met_tracks")
            || is_system(event, text)
        {
            (event, text) = split_name(text).unwrap_or((event, text));
        }
        event = strip_symbol_suffix(event);
        // Without access to kallsyms, trace-cmd has only the address of `tracing_mark_write`.
        if is_print && event.starts_with(b"0x") {
            event = MARKER_EVENT;
        }
        // `trace-cmd report -R` names each field.
        let first_field: &[u8] = match event {
            [b'm', b'p', b'_', ..] => b"values=",
            b"met_header" => b"columns=",
            b"met_gap" => b"origin=",
            _ => b"",
        };
        text = text.trim_ascii();
        (parsed.event, parsed.text) = (event, text.strip_prefix(first_field).unwrap_or(text));
        Some(parsed)
    }

    #[inline]
    fn parse_prefix(prefix: &'a [u8], text: &'a [u8]) -> Option<Self> {
        let (rest, word) = split_last_word(prefix.trim_ascii_end());
        let (rest, timestamp) = match Timestamp::parse(word) {
            Some(timestamp) => (rest, timestamp),
            // trace-cmd leaves no space between the flags and a count of ticks that fills its column.
            None => {
                let (rest, ticks) = prefix.split_last_chunk::<TICKS_WIDTH>()?;
                (rest, Timestamp::Ticks(parse_decimal(ticks)?))
            }
        };
        // `trace-cmd report -R` puts the flags right after the bracket.
        let parse_cpu = |word: &[u8]| parse_decimal(split_once(word.strip_prefix(b"[")?, b']')?.0);

        let (before, word) = split_last_word(rest);
        let (task_columns, cpu, task_width) = if word.starts_with(b"[") {
            (before, parse_cpu(word)?, TASK_WIDTH)
        } else if before.ends_with(b"]") {
            let (task_columns, word) = split_last_word(before);
            (task_columns, parse_cpu(word)?, TASK_WIDTH)
        } else {
            let digits = word.iter().position(|byte| !byte.is_ascii_digit())?;
            (before, parse_decimal(&word[..digits])?, LATENCY_TASK_WIDTH)
        };

        let follows_task = matches!(task_columns.last(), Some(b'0'..=b'9' | b')'))
            && prefix.len() - task_columns.len() + 2 >= TASK_WIDTH
            && (task_width == TASK_WIDTH || split_last_word(task_columns).1.contains(&b'-'));
        (follows_task || prefix.starts_with(MET_INFO) && task_columns.len() < MET_INFO.len())
            .then_some(Self {
                task_columns,
                task_width,
                cpu: cpu.try_into().ok()?,
                timestamp,
                event: b"",
                text,
            })
    }

    /// Splits the task columns at the dash before the PID. perf script's lines have no such dash.
    fn split_at_pid(&self) -> Option<(&'a [u8], &'a [u8])> {
        let end = match self.task_columns.ends_with(b")") {
            true => memrchr(b'(', self.task_columns)?,
            false => self.task_columns.len(),
        };
        let task = self.task_columns[..end].trim_ascii_end();
        let dash = task.iter().rposition(|byte| !byte.is_ascii_digit())?;
        (task[dash] == b'-').then(|| (&self.task_columns[..dash], &self.task_columns[dash + 1..]))
    }

    /// Returns the instance or file that trace-cmd read the line from. The main buffer's is empty.
    #[inline]
    pub fn get_buffer_name(&self) -> &'a [u8] {
        let name = memchr(b':', self.task_columns).and_then(|_| {
            let (before, _) = self.split_at_pid()?;
            let column = before.len().checked_sub(self.task_width)?;
            before[..column].trim_ascii().strip_suffix(b":")
        });
        name.unwrap_or_default()
    }

    /// Returns the task's name, and its IDs: `TID`, `TID (TGID)`, or perf script's `TGID/TID`.
    pub fn split_task(&self) -> (&'a [u8], &'a [u8]) {
        let (name, ids) = self
            .split_at_pid()
            .unwrap_or_else(|| split_last_word(self.task_columns));
        let name = match self.get_buffer_name() {
            b"" => name,
            _ => &name[name.len() - self.task_width..],
        };
        (name.trim_ascii_start(), ids)
    }
}
