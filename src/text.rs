// SPDX-License-Identifier: GPL-2.0

//! Short text that needs no allocation. Uses only `core`.

use core::{fmt, ops::Deref};

/// Up to `N` bytes of text.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Text<const N: usize> {
    bytes: [u8; N],
    length: usize,
}

/// The name of a PMU or a device.
pub(crate) type Name = Text<64>;

impl<const N: usize> Text<N> {
    pub(crate) const EMPTY: Self = Self {
        bytes: [0; N],
        length: 0,
    };

    /// Returns `None` if the text does not fit.
    pub(crate) fn new(text: impl fmt::Display) -> Option<Self> {
        let mut this = Self::EMPTY;
        fmt::write(&mut this, format_args!("{text}"))
            .ok()
            .map(|()| this)
    }

    /// The text, without the cost of checking it again.
    pub(crate) fn as_bytes(&self) -> &[u8] {
        self.bytes.get(..self.length).unwrap_or_default()
    }
}

impl<const N: usize> fmt::Write for Text<N> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let end = self.length + text.len();
        self.bytes
            .get_mut(self.length..end)
            .ok_or(fmt::Error)?
            .copy_from_slice(text.as_bytes());
        self.length = end;
        Ok(())
    }
}

impl<const N: usize> Deref for Text<N> {
    type Target = str;

    fn deref(&self) -> &str {
        core::str::from_utf8(self.as_bytes()).unwrap_or_default()
    }
}

impl<const N: usize> fmt::Display for Text<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

/// Displays what a closure writes.
pub(crate) fn display(write: impl Fn(&mut fmt::Formatter<'_>) -> fmt::Result) -> impl fmt::Display {
    struct Closure<F>(F);

    impl<F: Fn(&mut fmt::Formatter<'_>) -> fmt::Result> fmt::Display for Closure<F> {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            (self.0)(f)
        }
    }

    Closure(write)
}

/// Displays `items` with `separator` between them.
pub(crate) fn join<I>(items: I, separator: &'static str) -> impl fmt::Display
where
    I: Iterator<Item: fmt::Display> + Clone,
{
    display(move |f| {
        items.clone().enumerate().try_for_each(|(index, item)| {
            write!(f, "{}{item}", if index == 0 { "" } else { separator })
        })
    })
}

/// Displays a number in decimal. `u64`'s own `Display` divides, which panics on a 32-bit kernel.
pub(crate) fn decimal(value: u64) -> impl fmt::Display {
    display(move |f| {
        let mut rest = value;
        for power in (0..20).rev().map(|exponent| 10u64.pow(exponent)) {
            let mut digit = b'0';
            while rest >= power {
                (rest, digit) = (rest - power, digit + 1);
            }
            if value >= power || power == 1 {
                fmt::Write::write_char(f, digit.into())?;
            }
        }
        Ok(())
    })
}

/// Displays a user's word in quotes, as printable ASCII of bounded length.
pub(crate) fn quoted(word: &str) -> impl fmt::Display + '_ {
    const SHOWN: usize = 48;
    display(move |f| {
        let shown = word.as_bytes().get(..SHOWN).unwrap_or(word.as_bytes());
        write!(
            f,
            "'{}{}'",
            shown.escape_ascii(),
            if word.len() > SHOWN { "..." } else { "" }
        )
    })
}
