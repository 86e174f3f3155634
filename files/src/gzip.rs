//! Gzipped files, of one member or several.

use std::io::{self, Read, Take};

use flate2::read::MultiGzDecoder;

use super::memory::Expansion;

pub(super) const MAGIC: &[u8] = b"\x1f\x8b\x08";

/// Reads what a stream unpacks to, and fails once that has outgrown it by the memory limit.
pub(super) struct Unpacked {
    /// `Take` counts the packed bytes.
    decoder: MultiGzDecoder<Take<Box<dyn Read>>>,
    bytes: u64,
}

impl Unpacked {
    pub fn new(stream: Box<dyn Read>) -> Self {
        Self {
            decoder: MultiGzDecoder::new(stream.take(u64::MAX)),
            bytes: 0,
        }
    }
}

impl Read for Unpacked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.decoder.read(buffer).map_err(|error| {
            let message = format!("the gzip data is truncated or corrupt: {error}");
            io::Error::new(error.kind(), message)
        })?;
        self.bytes += length as u64;
        let packed = u64::MAX - self.decoder.get_ref().limit();
        (Expansion::of(packed).check(self.bytes)).map_err(io::Error::other)?;
        Ok(length)
    }
}
