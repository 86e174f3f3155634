//! A block's shared memory, which knows who has touched each word since the last barrier.

/// What a launch may have without asking the driver for more.
const MOST_BYTES: u32 = 48 << 10;

pub(super) struct Shared(Vec<Word>);

#[derive(Clone, Copy, Default)]
struct Word {
    value: Option<[u8; 4]>,
    /// A bit for each thread.
    readers: u128,
    writers: u128,
}

impl Shared {
    pub fn new(bytes: u32) -> Self {
        assert!(bytes <= MOST_BYTES, "too much shared memory");
        Self(vec![Word::default(); bytes as usize / 4])
    }

    pub fn load(&mut self, thread: u32, address: u32, bytes: &mut [u8]) {
        let words = self.words(address, bytes.len());
        for (word, bytes) in words.iter_mut().zip(bytes.as_chunks_mut().0) {
            assert!(word.writers & !(1 << thread) == 0, "race in shared memory");
            word.readers |= 1 << thread;
            *bytes = word.value.expect("load of unwritten shared memory");
        }
    }

    pub fn store(&mut self, thread: u32, address: u32, bytes: &[u8]) {
        let words = self.words(address, bytes.len());
        for (word, bytes) in words.iter_mut().zip(bytes.as_chunks().0) {
            let others = (word.readers | word.writers) & !(1 << thread);
            assert!(others == 0, "race in shared memory");
            word.writers |= 1 << thread;
            word.value = Some(*bytes);
        }
    }

    pub fn pass_barrier(&mut self) {
        for word in &mut self.0 {
            (word.readers, word.writers) = (0, 0);
        }
    }

    fn words(&mut self, address: u32, bytes: usize) -> &mut [Word] {
        let start = address as usize;
        assert!(start.is_multiple_of(bytes.min(16)), "misaligned access");
        let words = self.0.get_mut(start / 4..(start + bytes) / 4);
        words.expect("access outside shared memory")
    }
}
