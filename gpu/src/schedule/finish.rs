//! Turns whole summaries into results, with an array for each kind. A thread takes an entry, and memory limits it.

use super::traversal::Memory;
use super::traversal::warp::Warp;
use crate::arch::constant::Setting;
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::thread::thread_number;
use crate::each_below;
use crate::math::element::ElementType;
use crate::ops::reduce::{Entry, Kind, Output};

pub const OUTPUTS: usize = Output::ALL.len();

/// Where a job's summaries are.
pub trait Entries: Copy + 'static {
    /// The number in the results of the entry with this number, the entry, and any flags of the job's own to
    /// report. Those leave out [`Results::OVERFLOWED`].
    ///
    /// # Safety
    /// There is such an entry, the fields are as they say, and no other thread takes it.
    unsafe fn get<M: Memory>(&self, number: u64) -> (u64, Entry, u32);

    /// The load-time constants of their kernel.
    fn constants(&self) -> impl IntoIterator<Item = Setting> {
        []
    }

    /// The same, given what the running kernel was loaded for.
    #[inline(always)]
    fn loaded(self) -> Self {
        self
    }
}

/// An array for each [`Output`] that is wanted.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Results {
    pub cells: [Global<u8>; OUTPUTS],
    /// Non-zero if sums of integers have 128 bits, and not 64.
    pub has_wide_sums: u32,
}

impl Results {
    /// The flag for a sum that does not fit its 64 bits.
    pub const OVERFLOWED: u32 = 1 << 31;

    /// The size of a result, for values of this type.
    #[inline(always)]
    pub fn bytes(kind: Kind, element: ElementType, has_wide_sums: bool) -> u32 {
        match kind {
            Kind::Sum if has_wide_sums && !element.is_float() => 16,
            Kind::Value => element.bytes(),
            Kind::Place => size_of::<usize>() as u32,
            _ => 8,
        }
    }

    /// What stands for the result of too few values: a NaN that no result has, the greatest `usize` for a
    /// place, and among integers zero.
    #[inline(always)]
    pub fn none(kind: Kind, element: ElementType) -> u64 {
        match (kind, element) {
            (Kind::Value, ElementType::F32) => u64::from(f32::NAN.to_bits()) + 1,
            (Kind::Value, ElementType::F64) | (Kind::Real, _) => f64::NAN.to_bits() + 1,
            (Kind::Place, _) => usize::MAX as u64,
            _ => 0,
        }
    }

    /// Says whether it fitted.
    ///
    /// # Safety
    /// The output has an array with room for this number, whose cell no other thread touches.
    #[inline(always)]
    unsafe fn store<M: Memory>(&self, output: Output, number: u64, entry: &Entry) -> bool {
        let (kind, element) = (output.kind(), entry.of.element);
        let bits = output.of(entry).unwrap_or(Self::none(kind, element).into());
        let (cells, low) = (self.cells[output as usize], bits as u64);
        let bytes = Self::bytes(kind, element, self.has_wide_sums != 0);
        // SAFETY: the array's cells have that size, and the caller gives one of them.
        unsafe {
            match bytes {
                1 => M::store(cells.skip(number), low as u8),
                2 => M::store(cells.cast().skip(number), low as u16),
                4 => M::store(cells.cast().skip(number), low as u32),
                8 => M::store(cells.cast().skip(number), low),
                _ => M::store(cells.cast().skip(number), [low, (bits >> 64) as u64]),
            }
        }
        kind != Kind::Sum
            || element.is_float()
            || bytes > 8
            || bits as i128 == i128::from(low as i64)
    }
}

/// Launched with a thread for each entry.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Finish<E> {
    pub entries: E,
    pub count: u64,
    pub results: Results,
    /// Gains every entry's flags.
    pub flags: Global<u32>,
}

impl<E: Entries> Finish<E> {
    /// Stores an entry's results, and gives its flags.
    ///
    /// # Safety
    /// As for [`Entries::get`], and the results have room for the entry.
    #[inline(always)]
    pub unsafe fn one<M: Memory>(&self, number: u64) -> u32 {
        // SAFETY: there is such an entry, with room in each array, which the caller guarantees.
        unsafe {
            let (number, entry, mut flags) = self.entries.get::<M>(number);
            each_below!(const OUTPUT < OUTPUTS => {
                let output = const { Output::ALL[OUTPUT % OUTPUTS] };
                if !self.results.cells[output as usize].is_none() && !self.results.store::<M>(output, number, &entry) {
                    flags |= Results::OVERFLOWED;
                }
            });
            flags
        }
    }
}

impl<E: Entries> Kernel for Finish<E> {
    #[inline(always)]
    unsafe fn run(self) {
        let number = thread_number();
        if number < self.count {
            // SAFETY: each thread has an entry of its own, and the flags change only atomically. Reading them first
            // keeps many threads from queueing at one address.
            unsafe {
                let entries = self.entries.loaded();
                let flags = Self { entries, ..self }.one::<Warp<f32>>(number);
                if flags != 0 && flags & !self.flags.atomic_load() != 0 {
                    self.flags.atomic_or(flags);
                }
            }
        }
    }
}
