// SPDX-License-Identifier: GPL-2.0

//! The text of markers, with the meaning that it has in Perfetto.

use crate::Marker;
use std::collections::HashMap;

/// What pairs an end marker with its begin marker.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SliceKey {
    /// `B` and `E` nest on the thread that writes them.
    Thread(u32),
    /// `S` and `F` pair by process, name and cookie, and `G` and `H` by process, track and cookie.
    Async {
        /// The process ID in the marker's text.
        pid: u32,
        /// The slice's name for `S` and `F`, and the track's name for `G` and `H`.
        track: Vec<u8>,
        /// The number that tells concurrent slices apart.
        cookie: i64,
    },
}

/// The meaning of a marker.
pub enum MarkerEvent<'a> {
    /// `B|pid|name`, `S|pid|name|cookie` or `G|pid|track|name|cookie`.
    Begin {
        /// What its end marker must match.
        key: SliceKey,
        /// The process ID in the text, if that is a number.
        pid: Option<u32>,
        /// The phase's name.
        name: &'a [u8],
    },
    /// `E`, `E|pid`, `F|pid|name|cookie` or `H|pid|track|cookie`.
    End(SliceKey),
    /// `C|pid|name|value`.
    Counter {
        /// The process ID in the text.
        pid: u32,
        /// The counter's name.
        name: &'a [u8],
        /// Its new value.
        value: f64,
    },
    /// The name in `I|pid|name` or `N|pid|track|name`, or all of any other text.
    Instant(&'a [u8]),
}

fn is_separator(byte: &u8) -> bool {
    *byte == b'|'
}

fn split_first_field(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut fields = text.splitn(2, is_separator).map(<[u8]>::trim_ascii);
    fields.next().zip(fields.next())
}

fn parse_field<T: std::str::FromStr>(field: &[u8]) -> Option<T> {
    str::from_utf8(field).ok()?.trim().parse().ok()
}

/// Splits `TEXT|NUMBER`, where `TEXT` can contain separators.
fn split_last_number<T: std::str::FromStr>(text: &[u8]) -> Option<(&[u8], T)> {
    let index = text.iter().rposition(is_separator)?;
    Some((text[..index].trim_ascii(), parse_field(&text[index + 1..])?))
}

impl<'a> MarkerEvent<'a> {
    /// Interprets `marker`. Text in no known form is an instant.
    pub fn parse(marker: &Marker<'a>) -> Self {
        let text = marker.text.trim_ascii();
        Self::parse_atrace(text, marker.task.tid).unwrap_or(Self::Instant(text))
    }

    fn parse_atrace(text: &'a [u8], tid: u32) -> Option<Self> {
        let (kind, fields) = split_first_field(text).unwrap_or((text, b""));
        if kind == b"E" {
            return Some(Self::End(SliceKey::Thread(tid)));
        }
        let (pid, fields) = split_first_field(fields)?;
        let pid = parse_field(pid);
        let make_key = |track: &[u8], cookie| {
            let (pid, track) = (pid?, track.into());
            Some(SliceKey::Async { pid, track, cookie })
        };
        let (key, name) = match kind {
            b"B" => (SliceKey::Thread(tid), fields),
            b"S" => {
                let (name, cookie) = split_last_number(fields)?;
                (make_key(name, cookie)?, name)
            }
            b"G" => {
                let (track, fields) = split_first_field(fields)?;
                let (name, cookie) = split_last_number(fields)?;
                (make_key(track, cookie)?, name)
            }
            b"F" => {
                let (name, cookie) = split_last_number(fields)?;
                return make_key(name, cookie).map(Self::End);
            }
            // Older Android versions repeat the slice's name after the track's.
            b"H" => {
                let (fields, cookie) = split_last_number(fields)?;
                return make_key(fields.split(is_separator).next()?, cookie).map(Self::End);
            }
            b"C" => {
                let (name, value) = split_last_number(fields)?;
                return pid.map(|pid| Self::Counter { pid, name, value });
            }
            b"I" => return Some(Self::Instant(fields)),
            b"N" => return Some(Self::Instant(split_first_field(fields)?.1)),
            _ => return None,
        };
        Some(Self::Begin { key, pid, name })
    }
}

/// The slices that have begun and not ended, each with a caller's value.
pub struct OpenSlices<T> {
    stacks: HashMap<SliceKey, Vec<T>>,
    count: usize,
}

impl<T> Default for OpenSlices<T> {
    fn default() -> Self {
        Self {
            stacks: HashMap::new(),
            count: 0,
        }
    }
}

impl<T> OpenSlices<T> {
    /// The most slices that can be open at once.
    pub const CAPACITY: usize = 1 << 16;

    /// Returns how many slices are open with `key`.
    pub fn get_depth(&self, key: &SliceKey) -> usize {
        self.stacks.get(key).map_or(0, Vec::len)
    }

    /// Opens a slice, and returns false if [`Self::CAPACITY`] slices are open already.
    pub fn begin(&mut self, key: SliceKey, value: T) -> bool {
        let has_capacity = self.count < Self::CAPACITY;
        if has_capacity {
            self.stacks.entry(key).or_default().push(value);
            self.count += 1;
        }
        has_capacity
    }

    /// Closes the innermost slice with `key`, and returns its value.
    pub fn end(&mut self, key: &SliceKey) -> Option<T> {
        let stack = self.stacks.get_mut(key)?;
        let value = stack.pop();
        if stack.is_empty() {
            self.stacks.remove(key);
        }
        self.count -= 1;
        value
    }

    /// Closes all slices, and returns their values in no particular order.
    pub fn drain(&mut self) -> impl Iterator<Item = T> {
        self.count = 0;
        self.stacks.drain().flat_map(|(_, stack)| stack)
    }
}
