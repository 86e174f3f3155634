//! What a back end supplies to the traversal: its way to memory, and its packet of threads.

use bytemuck::Pod;

use super::{Columns, Flags, Variant};
use crate::arch::global::Global;
use crate::math::vector::{Scalar, Vector};

/// How a back end reaches an address: a GPU's own, or on the CPU a pointer's.
pub trait Memory: Copy {
    /// # Safety
    /// An aligned `E` is written there, and no other thread writes it.
    unsafe fn load<E: Pod>(at: Global<E>) -> E;

    /// # Safety
    /// There is aligned room for an `E`, which no other thread touches.
    unsafe fn store<E: Pod>(at: Global<E>, value: E);

    /// Up to a leaf's values, as one `V`.
    ///
    /// # Safety
    /// The values are written and never change, and start at a multiple of their number.
    unsafe fn read<E: Pod, V: Pod>(at: Global<E>) -> V;

    /// [`Memory::store`] of a result, which is not read soon.
    ///
    /// # Safety
    /// As for that, and the address is a multiple of `E`'s size, which is a power of two up to 16.
    #[inline(always)]
    unsafe fn deliver<E: Pod>(at: Global<E>, value: E) {
        // SAFETY: the caller guarantees the room.
        unsafe { Self::store(at, value) }
    }

    /// Makes what is there at least the value. Neither is negative or NaN.
    ///
    /// # Safety
    /// An aligned value is written there, which other threads touch only in this way.
    unsafe fn raise(at: Global<f64>, value: f64);
}

/// Threads that take neighbouring rows through the same columns: a warp, or one CPU thread.
///
/// # Safety
/// The traversal computes addresses from these items, and checks none. `thread` is below `THREADS`, and differs
/// between the threads. `ROWS` keeps its default, and divides [`Points::PADDING`](super::Points::PADDING).
/// `Plain` is one of this crate's [`Columns`], and `each_kept` visits only lanes that are kept.
pub unsafe trait Packet: Memory {
    /// A value for each of one thread's rows.
    type Rows: Vector;
    /// The columns that it takes at once where no pair needs masking or rescaling.
    type Plain: Columns;

    const THREADS: u32;
    const ROWS: u32 = Self::THREADS * Self::Rows::LANES as u32;
    /// Whether it is compiled for [systems](Flags::SYSTEMS).
    const TAKES_SYSTEMS: bool;

    /// This thread's number in the packet.
    fn thread() -> u32;

    /// Whether any thread votes for it.
    ///
    /// # Safety
    /// Every thread of the packet makes this same call.
    unsafe fn any(vote: bool) -> bool;

    /// A bit for each lane of each thread's register, in that order.
    ///
    /// # Safety
    /// As for [`Packet::any`].
    unsafe fn votes(votes: <<Self::Rows as Vector>::Register as Vector>::Mask) -> u32;

    /// The least of all the threads' values, of which none is NaN.
    ///
    /// # Safety
    /// As for [`Packet::any`].
    unsafe fn least(values: Self::Rows) -> ScalarOf<Self>;

    /// The next thread's value, or for the last thread the first's.
    ///
    /// # Safety
    /// As for [`Packet::any`].
    unsafe fn of_next<T: Scalar>(value: T) -> T;

    /// Calls `visit` with each of this thread's lanes that is `kept`.
    fn each_kept(kept: <Self::Rows as Vector>::Mask, visit: impl FnMut(usize));

    /// A walk through millions of columns takes a CPU seconds, so it may unwind here.
    #[inline(always)]
    fn between_leaves() {}
}

/// Whether the job is [mirrored](Flags::MIRRORED), and the packet is a GPU's.
#[inline(always)]
pub(crate) fn mirrors<P: Packet>(variant: Variant) -> bool {
    (const { P::THREADS > 1 }) && variant.is(Flags::MIRRORED)
}

pub(crate) type ScalarOf<P> = <<P as Packet>::Rows as Vector>::Scalar;
pub(crate) type Register<P> = <<P as Packet>::Rows as Vector>::Register;
