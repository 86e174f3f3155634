//! A block's shared memory, which knows who has touched each byte since the last barrier.

use std::ops::Range;

use tuplewise_gpu::arch::warp::WARP_SIZE;

pub(super) struct Shared {
    values: Vec<u8>,
    bytes: Vec<Byte>,
    /// For each byte, the number of barriers at which several warps were last known to have read it. Until the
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
    /// Any others are of its warp, and came before a barrier of that.
    One(Access),
    /// The same, with others of its warp that have passed as many of that warp's barriers.
    OneWarp(Access),
    Several,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Access {
    pub thread: u16,
    /// The barriers of its own warp that the thread has passed.
    pub warp_barriers: u16,
}

impl Access {
    fn shares_a_warp(self, other: Self) -> bool {
        u32::from(self.thread) / WARP_SIZE == u32::from(other.thread) / WARP_SIZE
    }

    fn follows_the_warp(self, earlier: Self) -> bool {
        self.shares_a_warp(earlier) && self.warp_barriers != earlier.warp_barriers
    }
}

impl Threads {
    fn overlap(self, access: Access) -> bool {
        match self {
            Self::None => false,
            Self::One(earlier) if earlier.thread == access.thread => false,
            Self::One(earlier) | Self::OneWarp(earlier) => !access.follows_the_warp(earlier),
            Self::Several => true,
        }
    }

    fn add(&mut self, access: Access) {
        *self = match *self {
            _ if !self.overlap(access) => Self::One(access),
            Self::One(earlier) | Self::OneWarp(earlier) if access.shares_a_warp(earlier) => {
                Self::OneWarp(access)
            }
            _ => Self::Several,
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

    pub fn load(&mut self, access: Access, address: u32, values: &mut [u8]) {
        let range = self.checked(address, values.len());
        values.copy_from_slice(&self.values[range.clone()]);
        let (marks, barriers) = (&self.read_by_several[range.clone()], self.barriers);
        if marks.iter().all(|&mark| mark == barriers) {
            return;
        }
        for index in range {
            let byte = self.at(index);
            assert_alone(access, [byte.writers, byte.updaters]);
            assert!(byte.is_written, "load of unwritten shared memory");
            byte.readers.add(access);
            if byte.readers == Threads::Several {
                self.read_by_several[index] = barriers;
            }
        }
    }

    pub fn store(&mut self, access: Access, address: u32, values: &[u8]) {
        let range = self.checked(address, values.len());
        self.values[range.clone()].copy_from_slice(values);
        for index in range {
            let byte = self.at(index);
            assert_alone(access, [byte.readers, byte.writers, byte.updaters]);
            byte.writers.add(access);
            byte.is_written = true;
        }
    }

    pub fn update(&mut self, access: Access, address: u32, update: &dyn Fn(u32) -> u32) -> u32 {
        let range = self.checked(address, 4);
        for index in range.clone() {
            let byte = self.at(index);
            assert_alone(access, [byte.readers, byte.writers]);
            assert!(byte.is_written, "load of unwritten shared memory");
            byte.updaters.add(access);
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

fn assert_alone<const N: usize>(access: Access, accesses: [Threads; N]) {
    let races = accesses.iter().any(|threads| threads.overlap(access));
    assert!(!races, "race in shared memory");
}
