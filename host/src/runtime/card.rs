//! What is known of a GPU.

/// One of [`Device::gpus`](crate::Device::gpus).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GpuInfo {
    /// The argument of [`Device::cuda`](crate::Device::cuda) that selects it.
    pub index: usize,
    /// The model's name.
    pub name: String,
    /// Its memory in bytes.
    pub memory: u64,
    /// Its compute capability, major and minor.
    pub capability: (u32, u32),
    /// Why it cannot be used and what to do, or `None` if it can.
    pub problem: Option<String>,
}

/// What the schedules need to know of a GPU.
#[derive(Clone, Copy, Debug)]
pub struct Card {
    /// Its compute capability, major and minor.
    pub capability: (u32, u32),
    /// Its streaming multiprocessors.
    pub multiprocessors: u32,
    /// The `f32` instructions that it runs in a second, roughly.
    pub f32_per_second: f64,
    /// How many times longer an `f64` instruction takes: 2 on cards for computing, and 32 or 64 on most.
    pub f64_ratio: u32,
    /// The shared memory that a block can have by opting in.
    pub most_shared_bytes: u32,
    /// Virtual GPUs, and those in Windows' TCC mode, have none.
    pub has_memory_pools: bool,
}

impl Card {
    /// The shared memory that a block can have on every card, without opting in.
    pub const PLAIN_SHARED_BYTES: u32 = 48 << 10;

    /// The instructions on the float `T` that it runs in a second, roughly.
    pub(crate) fn instructions_per_second<T>(&self) -> f64 {
        self.f32_per_second / f64::from(self.slowdown::<T>())
    }

    /// The blocks that keep it busy, for a kernel that needs `usual` to fill a multiprocessor. A launch of fewer
    /// is no shorter. Where `f64` is slow, one block fills the few units that a multiprocessor has for it.
    pub(crate) fn blocks_at_once<T>(&self, usual: u32) -> u32 {
        let in_each = (2 * usual / self.slowdown::<T>()).clamp(1, usual);
        in_each * self.multiprocessors
    }

    fn slowdown<T>(&self) -> u32 {
        if size_of::<T>() == 8 {
            self.f64_ratio
        } else {
            1
        }
    }
}
