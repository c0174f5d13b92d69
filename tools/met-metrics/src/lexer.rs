// SPDX-License-Identifier: GPL-2.0

//! Splits a formula into tokens. Event names, with `@`, globs and escapes, fit no common lexer.

use met_model::event::GenericEvent;
use regex_lite::Regex;
use std::{iter, sync::LazyLock};

/// No generic event has a longer name, in bytes.
const MAX_GENERIC_NAME_LENGTH: usize = 48;

/// The alternatives, in order of priority. In `PMU@TERMS@`, an unescaped `*` is part of the PMU
/// only before `_` or `@`, where it cannot be a multiplication.
const TOKEN_PATTERNS: [&str; 5] = [
    r"[0-9.]+[eE][-+]?[0-9]+\b",
    r"#[\w.]+",
    r"(?:\\.|[\w.:?]|\[[-!\w]+\]|\*_)*\*?@[^@]*@[\w:]*",
    r"(?:\\.|[\w.:@?])+",
    r"\S",
];

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!("^(?:{})", TOKEN_PATTERNS.join("|"))).expect("the patterns are valid")
});

/// Returns the offset of the last word of the longest generic event name at the start of `text`,
/// such as `misses` in `branch-misses`. Any other hyphen is a subtraction.
fn find_last_generic_word(text: &str) -> Option<usize> {
    let is_name_byte = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
    let length = text
        .bytes()
        .take(MAX_GENERIC_NAME_LENGTH)
        .take_while(is_name_byte)
        .count();
    let candidate = text[..length].to_lowercase();
    let mut name = candidate.as_str();
    loop {
        let (shorter_name, last_word) = name.rsplit_once('-')?;
        if !last_word.is_empty() && GenericEvent::find(name).is_some() {
            return Some(shorter_name.len() + 1);
        }
        name = shorter_name;
    }
}

/// Returns the tokens of `text`.
pub fn split_tokens(mut text: &str) -> impl Iterator<Item = &str> {
    iter::from_fn(move || {
        text = text.trim_start();
        let offset = find_last_generic_word(text).unwrap_or(0);
        let token;
        (token, text) = text.split_at(offset + TOKEN.find(&text[offset..])?.end());
        Some(token)
    })
}
