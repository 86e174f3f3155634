//! A block's shared memory, which knows who has touched each word since the last barrier.

use tuplewise_gpu::arch::shared::WORDS;

pub(super) struct Shared([Word; WORDS as usize]);

#[derive(Clone, Copy, Default)]
struct Word {
    value: Option<u32>,
    /// A bit for each thread.
    readers: u128,
    writers: u128,
}

impl Shared {
    pub fn new() -> Self {
        Self([Word::default(); WORDS as usize])
    }

    pub fn load(&mut self, thread: u32, word: u32) -> u32 {
        let word = self.word(word);
        assert!(word.writers & !(1 << thread) == 0, "race in shared memory");
        word.readers |= 1 << thread;
        word.value.expect("load of unwritten shared memory")
    }

    pub fn store(&mut self, thread: u32, word: u32, value: u32) {
        let word = self.word(word);
        let others = (word.readers | word.writers) & !(1 << thread);
        assert!(others == 0, "race in shared memory");
        word.writers |= 1 << thread;
        word.value = Some(value);
    }

    pub fn pass_barrier(&mut self) {
        for word in &mut self.0 {
            (word.readers, word.writers) = (0, 0);
        }
    }

    fn word(&mut self, word: u32) -> &mut Word {
        self.0
            .get_mut(word as usize)
            .expect("access outside shared memory")
    }
}
