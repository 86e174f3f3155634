//! A block's shared memory, which knows who has touched each byte since the last barrier.

use std::ops::Range;

pub(super) struct Shared {
    values: Vec<u8>,
    bytes: Vec<Byte>,
    /// For each byte, the number of barriers at which several threads were last known to have read it. Until the
    /// next barrier it cannot change, so further loads, which are most accesses, need no record.
    read_by_several: Vec<u32>,
    barriers: u32,
}

#[derive(Clone, Copy, Default)]
struct Byte {
    is_written: bool,
    /// The barriers that came before the accesses below.
    barriers: u32,
    readers: Threads,
    writers: Threads,
    /// Those that changed it atomically.
    updaters: Threads,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Threads {
    #[default]
    None,
    One(u16),
    Several,
}

impl Threads {
    fn has_other_than(self, thread: u32) -> bool {
        self != Self::None && self != Self::One(thread as u16)
    }

    fn add(&mut self, thread: u32) {
        *self = if self.has_other_than(thread) {
            Self::Several
        } else {
            Self::One(thread as u16)
        };
    }
}

impl Shared {
    pub fn new(bytes: u32) -> Self {
        Self {
            values: vec![0; bytes as usize],
            bytes: vec![Byte::default(); bytes as usize],
            read_by_several: vec![0; bytes as usize],
            barriers: 1,
        }
    }

    pub fn load(&mut self, thread: u32, address: u32, values: &mut [u8]) {
        let range = self.checked(address, values.len());
        values.copy_from_slice(&self.values[range.clone()]);
        let (marks, barriers) = (&self.read_by_several[range.clone()], self.barriers);
        if marks.iter().all(|&mark| mark == barriers) {
            return;
        }
        for index in range {
            let byte = self.at(index);
            assert_alone(thread, [byte.writers, byte.updaters]);
            assert!(byte.is_written, "load of unwritten shared memory");
            byte.readers.add(thread);
            if byte.readers == Threads::Several {
                self.read_by_several[index] = barriers;
            }
        }
    }

    pub fn store(&mut self, thread: u32, address: u32, values: &[u8]) {
        let range = self.checked(address, values.len());
        self.values[range.clone()].copy_from_slice(values);
        for index in range {
            let byte = self.at(index);
            assert_alone(thread, [byte.readers, byte.writers, byte.updaters]);
            byte.writers.add(thread);
            byte.is_written = true;
        }
    }

    pub fn update(&mut self, thread: u32, address: u32, update: &dyn Fn(u32) -> u32) -> u32 {
        let range = self.checked(address, 4);
        for index in range.clone() {
            let byte = self.at(index);
            assert_alone(thread, [byte.readers, byte.writers]);
            assert!(byte.is_written, "load of unwritten shared memory");
            byte.updaters.add(thread);
        }
        let word = &mut self.values[range];
        let before = bytemuck::pod_read_unaligned(word);
        word.copy_from_slice(&update(before).to_ne_bytes());
        before
    }

    pub fn pass_barrier(&mut self) {
        self.barriers += 1;
    }

    fn checked(&self, address: u32, count: usize) -> Range<usize> {
        let (start, end) = (address as usize, address as usize + count);
        // Every size is a power of two.
        assert!(start & (count.min(16) - 1) == 0, "misaligned access");
        assert!(end <= self.bytes.len(), "access outside shared memory");
        start..end
    }

    /// Without the accesses that came before the last barrier.
    fn at(&mut self, index: usize) -> &mut Byte {
        let byte = &mut self.bytes[index];
        if byte.barriers != self.barriers {
            *byte = Byte {
                is_written: byte.is_written,
                barriers: self.barriers,
                ..Byte::default()
            };
        }
        byte
    }
}

fn assert_alone<const N: usize>(thread: u32, accesses: [Threads; N]) {
    let races = accesses
        .iter()
        .any(|threads| threads.has_other_than(thread));
    assert!(!races, "race in shared memory");
}
