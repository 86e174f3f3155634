//! Byte-order marks, and UTF-16.

use std::io::{self, Cursor, Read};

/// Drops any byte-order mark, and turns UTF-16 that has one into UTF-8. Other bytes pass unchanged.
pub(crate) fn decoded(stream: &mut dyn Read) -> io::Result<Box<dyn Read + '_>> {
    let mut start = Vec::new();
    stream.take(3).read_to_end(&mut start)?;
    let is_little_endian = match start[..] {
        [0xef, 0xbb, 0xbf] => return Ok(Box::new(stream)),
        [0xff, 0xfe, ..] => true,
        [0xfe, 0xff, ..] => false,
        _ => return Ok(Box::new(Cursor::new(start).chain(stream))),
    };
    Ok(Box::new(Utf16 {
        stream,
        is_little_endian,
        pending: start.split_off(2),
        text: Cursor::default(),
        has_ended: false,
    }))
}

/// Reads as UTF-8, with U+FFFD for whatever is not a character.
struct Utf16<'a> {
    stream: &'a mut dyn Read,
    is_little_endian: bool,
    /// Bytes that are not yet a whole character.
    pending: Vec<u8>,
    text: Cursor<Vec<u8>>,
    has_ended: bool,
}

impl Utf16<'_> {
    /// Replaces `text` with the next block's, which is empty only at the end.
    fn decode_block(&mut self) -> io::Result<()> {
        const BLOCK_BYTES: usize = 1 << 16;
        let mut block = self.stream.take(BLOCK_BYTES as u64);
        self.has_ended = block.read_to_end(&mut self.pending)? < BLOCK_BYTES;
        let unit = |&bytes: &[u8; 2]| match self.is_little_endian {
            true => u16::from_le_bytes(bytes),
            false => u16::from_be_bytes(bytes),
        };
        let mut units: Vec<u16> = self.pending.as_chunks().0.iter().map(unit).collect();
        // The first half of a surrogate pair waits for the second.
        units.pop_if(|last| (0xd800..0xdc00).contains(last));
        self.pending.drain(..2 * units.len());
        let mut text = String::from_utf16_lossy(&units);
        if self.has_ended && !self.pending.is_empty() {
            text.push(char::REPLACEMENT_CHARACTER);
        }
        self.text = Cursor::new(text.into_bytes());
        Ok(())
    }
}

impl Read for Utf16<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.text.position() == self.text.get_ref().len() as u64 && !self.has_ended {
            self.decode_block()?;
        }
        self.text.read(buffer)
    }
}
