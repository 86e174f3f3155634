//! A block's shared memory, which knows who has touched each byte since the last barrier.

pub(super) struct Shared {
    bytes: Vec<Byte>,
    barriers: u32,
}

#[derive(Clone, Copy, Default)]
struct Byte {
    value: Option<u8>,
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
    One(u8),
    Several,
}

impl Threads {
    fn has_other_than(self, thread: u32) -> bool {
        self != Self::None && self != Self::One(thread as u8)
    }

    fn add(&mut self, thread: u32) {
        *self = if self.has_other_than(thread) {
            Self::Several
        } else {
            Self::One(thread as u8)
        };
    }
}

impl Shared {
    pub fn new(bytes: u32) -> Self {
        Self {
            bytes: vec![Byte::default(); bytes as usize],
            barriers: 0,
        }
    }

    pub fn load(&mut self, thread: u32, address: u32, values: &mut [u8]) {
        for (byte, value) in self.at(address, values.len()).zip(values) {
            assert_alone(thread, [byte.writers, byte.updaters]);
            byte.readers.add(thread);
            *value = byte.value.expect("load of unwritten shared memory");
        }
    }

    pub fn store(&mut self, thread: u32, address: u32, values: &[u8]) {
        for (byte, &value) in self.at(address, values.len()).zip(values) {
            assert_alone(thread, [byte.readers, byte.writers, byte.updaters]);
            byte.writers.add(thread);
            byte.value = Some(value);
        }
    }

    pub fn update(&mut self, thread: u32, address: u32, update: &dyn Fn(u32) -> u32) -> u32 {
        let mut before = [0; 4];
        for (byte, before) in self.at(address, 4).zip(&mut before) {
            assert_alone(thread, [byte.readers, byte.writers]);
            byte.updaters.add(thread);
            *before = byte.value.expect("load of unwritten shared memory");
        }
        let before = u32::from_ne_bytes(before);
        for (byte, after) in self.at(address, 4).zip(update(before).to_ne_bytes()) {
            byte.value = Some(after);
        }
        before
    }

    pub fn pass_barrier(&mut self) {
        self.barriers += 1;
    }

    fn at(&mut self, address: u32, count: usize) -> impl Iterator<Item = &mut Byte> {
        let (start, barriers) = (address as usize, self.barriers);
        assert!(start.is_multiple_of(count.min(16)), "misaligned access");
        let bytes = self.bytes.get_mut(start..start + count);
        let bytes = bytes.expect("access outside shared memory");
        for byte in bytes.iter_mut().filter(|byte| byte.barriers != barriers) {
            *byte = Byte {
                value: byte.value,
                barriers,
                ..Byte::default()
            };
        }
        bytes.iter_mut()
    }
}

fn assert_alone<const N: usize>(thread: u32, accesses: [Threads; N]) {
    let races = accesses
        .iter()
        .any(|threads| threads.has_other_than(thread));
    assert!(!races, "race in shared memory");
}
