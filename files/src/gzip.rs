//! Gzipped files, of one member or several.

use std::io::{self, Read, Take};
use std::path::Path;

use flate2::read::MultiGzDecoder;

use super::memory::Expansion;

pub(super) const MAGIC: &[u8] = b"\x1f\x8b\x08";

/// A name's ending in lower case, less any `.gz`, and whether it has that.
pub(super) fn ending_of(name: &str) -> (String, bool) {
    let name = name.to_ascii_lowercase();
    let plain = name.strip_suffix(".gz");
    let ending = Path::new(plain.unwrap_or(&name)).extension();
    (
        ending.unwrap_or_default().to_string_lossy().into_owned(),
        plain.is_some(),
    )
}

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
