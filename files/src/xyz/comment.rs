//! A frame's second line, which in extended XYZ is a list of `key=value`.

use crate::text::parse;
use crate::{Result, quoted, refuse};

/// A frame's cell.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Lattice {
    /// A row for each vector. They are zero if the frame gives none.
    pub vectors: [[f64; 3]; 3],
    /// Which of them repeat.
    pub pbc: [bool; 3],
}

/// Its keys and values. Any text will do, as that of a plain XYZ file is free.
pub(crate) struct Comment<'a>(Vec<[&'a [u8]; 2]>);

impl<'a> Comment<'a> {
    pub(crate) fn new(mut line: &'a [u8]) -> Self {
        let mut pairs = Vec::new();
        while !line.trim_ascii_start().is_empty() {
            let key = take_token(&mut line, b"=");
            if let Some(rest) = line.trim_ascii_start().strip_prefix(b"=") {
                line = rest;
                pairs.push([key, take_token(&mut line, b"")]);
            }
        }
        Self(pairs)
    }

    /// That of the key in exactly this spelling, or else in any letter case.
    pub(crate) fn value(&self, key: &str) -> Option<&'a [u8]> {
        let key = key.as_bytes();
        let exact = self.0.iter().rfind(|[other, _]| *other == key);
        let is_like = |[other, value]: &&[&[u8]; 2]| {
            // A remark such as `lattice=fcc` or `properties=none` is no list.
            other.eq_ignore_ascii_case(key)
                && (key == b"pbc" || value.iter().any(|byte| b" \t,:".contains(byte)))
        };
        let found = exact.or_else(|| self.0.iter().rfind(is_like));
        found.map(|[_, value]| *value)
    }

    /// As for ASE, all vectors repeat if there is a `Lattice` and no `pbc`, and none if there is neither.
    pub(super) fn lattice(&self) -> Result<Lattice> {
        let mut lattice = Lattice::default();
        if let Some(text) = self.value("Lattice") {
            let numbers: Option<Vec<f64>> = items(text).map(parse).collect();
            let Some(numbers) = numbers.filter(|numbers| numbers.len() == 9) else {
                refuse!(
                    "Lattice must be nine numbers in quotes, and is {}",
                    quoted(text)
                );
            };
            lattice.vectors.as_flattened_mut().copy_from_slice(&numbers);
            lattice.pbc = [true; 3];
        }
        if let Some(text) = self.value("pbc") {
            let flags: Option<Vec<bool>> = items(text).map(flag).collect();
            lattice.pbc = match flags.as_deref() {
                Some(&[all]) => [all; 3],
                Some(&[a, b, c]) => [a, b, c],
                _ => refuse!("pbc must be like \"T T F\", and is {}", quoted(text)),
            };
        }
        Ok(lattice)
    }
}

/// The truth of `T`, `true` or `1`, or of their opposites, in any letter case.
pub fn flag(text: &[u8]) -> Option<bool> {
    let is_among = |words: [&[u8]; 3]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    match is_among([b"T", b"true", b"1"]) {
        true => Some(true),
        false => is_among([b"F", b"false", b"0"]).then_some(false),
    }
}

/// Those of a list or a matrix, in any of its spellings.
fn items(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    let items = list.split(|byte| b" \t,[]".contains(byte));
    items.filter(|item| !item.is_empty())
}

/// Takes what is in the first quotes or brackets, or else all up to a blank or one of the `stops`.
fn take_token<'a>(text: &mut &'a [u8], stops: &[u8]) -> &'a [u8] {
    let all = text.trim_ascii_start();
    if let Some(end) = closing(all) {
        *text = all.get(end + 1..).unwrap_or_default();
        return &all[1..end];
    }
    let is_end = |byte: &u8| byte.is_ascii_whitespace() || stops.contains(byte);
    let token;
    (token, *text) = all.split_at(all.iter().position(is_end).unwrap_or(all.len()));
    token
}

/// The place of the quote or bracket that closes the one at the start, or the text's end if none does.
pub(super) fn closing(text: &[u8]) -> Option<usize> {
    let (open, close) = match *text.first()? {
        quote @ (b'"' | b'\'') => (quote, quote),
        b'[' => (b'[', b']'),
        b'{' => (b'{', b'}'),
        _ => return None,
    };
    let (mut depth, mut bytes) = (1, text.iter().enumerate().skip(1));
    while let Some((place, &byte)) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            _ if byte == close && depth == 1 => return Some(place),
            _ if byte == close => depth -= 1,
            _ if byte == open => depth += 1,
            _ => {}
        }
    }
    Some(text.len())
}
