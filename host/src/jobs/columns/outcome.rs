//! What reductions ask of a job, and what they read their values from afterwards.

use std::mem::MaybeUninit;

use tuplewise_gpu::jobs::columns::{Partial, Variant, Wanted, one_nan};

use super::passes::Passes;
use crate::base::memory::prefer_huge_pages;
use crate::runtime::cpu::Cpu;
use crate::runtime::parallel;
use crate::{Backend, Error, Result};

/// Fewer do not repay a thread.
pub(super) const VALUES_FOR_A_THREAD: usize = 1 << 14;

#[derive(Clone, Copy)]
pub struct Request {
    pub(super) wanted: Wanted,
    /// The most that the values for one column take.
    pub(super) bytes: u64,
}

impl Request {
    pub(crate) const NONE: Self = Self {
        wanted: Wanted::NONE,
        bytes: 0,
    };

    /// No statistics, and a result that is a copy of states of this size.
    pub(super) fn copies_of(bytes: usize) -> Self {
        Self {
            bytes: bytes as u64,
            ..Self::NONE
        }
    }

    pub(crate) fn one(wanted: Wanted) -> Self {
        let bytes = size_of::<Option<u64>>() as u64;
        Self { wanted, bytes }
    }

    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            wanted: self.wanted.and(other.wanted),
            bytes: self.bytes + other.bytes,
        }
    }
}

/// What a job has computed.
pub struct Outcome {
    /// For each part, all the groups of its first column, then those of its second, and so on.
    pub(super) parts: Vec<Passes>,
    pub(super) counts: Counts,
    /// The columns in each part.
    pub(super) width: usize,
    pub(super) ddof: u64,
    pub(super) cpu: Cpu,
}

pub(super) enum Counts {
    /// One group of this many rows.
    Whole(u64),
    /// For each group the rows in those before it, and last all the rows.
    Starts(Vec<u32>),
}

impl Outcome {
    #[inline]
    pub(crate) fn entry(&self, part: usize, column: usize, group: usize) -> Entry<'_> {
        let (passes, number) = (&self.parts[part], column * self.groups() + group);
        let variant = passes.unscaled.variant;
        Entry {
            passes,
            variant,
            number,
            count: match &self.counts {
                _ if variant.has(Wanted::COUNT) => passes.unscaled.get(number).count,
                Counts::Whole(rows) => *rows,
                Counts::Starts(starts) => (starts[group + 1] - starts[group]).into(),
            },
            ddof: self.ddof,
        }
    }

    /// `value` is a pointer, so that this is compiled once for each type of result.
    pub(crate) fn of_each_column<V: Send>(&self, value: fn(Entry) -> V) -> Result<Vec<V>> {
        self.tabulate(self.width, |column| value(self.entry(0, column, 0)))
    }

    pub(crate) fn of_each_group<V: Send>(
        &self,
        part: usize,
        column: usize,
        value: fn(Entry) -> V,
    ) -> Result<Vec<V>> {
        self.tabulate(self.groups(), |group| {
            value(self.entry(part, column, group))
        })
    }

    pub(crate) fn of_each_column_and_group<V: Send>(
        &self,
        value: fn(Entry) -> V,
    ) -> Result<Vec<Vec<V>>> {
        let mut columns = with_room(self.width)?;
        for column in 0..self.width {
            columns.push(self.of_each_group(0, column, value)?);
        }
        Ok(columns)
    }

    #[inline]
    pub(super) fn groups(&self) -> usize {
        match &self.counts {
            Counts::Whole(_) => 1,
            Counts::Starts(starts) => starts.len() - 1,
        }
    }

    fn tabulate<V: Send>(&self, count: usize, value: impl Fn(usize) -> V + Sync) -> Result<Vec<V>> {
        let mut values = with_room(count)?;
        let slots = values.spare_capacity_mut()[..count].chunks_mut(VALUES_FOR_A_THREAD);
        let value = &value;
        let tasks = slots.enumerate().map(|(chunk, slots)| -> Task {
            Box::new(move || {
                for (slot, number) in slots.iter_mut().zip(chunk * VALUES_FOR_A_THREAD..) {
                    *slot = MaybeUninit::new(value(number));
                }
            })
        });
        run_all(&self.cpu, tasks.collect());
        // SAFETY: the tasks have written that many.
        unsafe { values.set_len(count) };
        Ok(values)
    }
}

type Task<'a> = Box<dyn FnOnce() + Send + 'a>;

/// Not generic, so that it is not compiled again for each reduction and type.
fn run_all(cpu: &Cpu, tasks: Vec<Task>) {
    if tasks.len() <= 1 {
        tasks.into_iter().for_each(|task| task());
    } else {
        cpu.install(|| parallel::for_each(tasks.into_iter(), |task| task()));
    }
}

fn with_room<V>(count: usize) -> Result<Vec<V>> {
    let mut values = Vec::new();
    let refusal = |_| Error::OutOfMemory {
        backend: Backend::Cpu,
        bytes: (count as u64).saturating_mul(size_of::<V>() as u64),
    };
    values.try_reserve_exact(count).map_err(refusal)?;
    prefer_huge_pages(&mut values);
    Ok(values)
}

/// One column of one group.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    passes: &'a Passes,
    variant: Variant,
    number: usize,
    /// The values that are present.
    pub(crate) count: u64,
    ddof: u64,
}

impl Entry<'_> {
    #[inline]
    pub(crate) fn integer_sum(self) -> i128 {
        self.partial().integer_sum(self.variant, self.count)
    }

    #[inline]
    pub(crate) fn float_sum(self) -> f64 {
        let (partial, factor) = self.passes.get(self.number, Partial::scale_for_sum);
        one_nan(partial.float_sum() * factor)
    }

    #[inline(always)]
    pub(crate) fn mean(self) -> Option<f64> {
        (self.count > 0).then(|| {
            if !self.variant.element.is_float() {
                return self.partial().integer_mean(self.variant, self.count);
            }
            let (partial, factor) = self.passes.get(self.number, Partial::scale_for_sum);
            let mean = partial.float_sum() / self.count as f64 * factor;
            one_nan(self.partial().between_extremes(self.variant, mean))
        })
    }

    #[inline(always)]
    pub(crate) fn variance(self) -> Option<f64> {
        let (variance, factor) = self.scaled_variance()?;
        Some(one_nan(variance * factor * factor))
    }

    #[inline(always)]
    pub(crate) fn deviation(self) -> Option<f64> {
        let (variance, factor) = self.scaled_variance()?;
        Some(one_nan(variance.sqrt() * factor))
    }

    /// The variance of the values at some scale, and the factor that undoes the scale.
    #[inline(always)]
    fn scaled_variance(self) -> Option<(f64, f64)> {
        let freedom = self.count.checked_sub(self.ddof).filter(|&it| it > 0)?;
        let (partial, factor) = self.passes.get(self.number, Partial::scale_for_variance);
        Some((partial.variance(self.variant, self.count, freedom), factor))
    }

    /// Its bits, and its row.
    #[inline(always)]
    pub(crate) fn least(self) -> Option<(u64, u64)> {
        (self.count > 0).then(|| self.partial().least(self.variant))
    }

    /// Its bits, and its row.
    #[inline(always)]
    pub(crate) fn greatest(self) -> Option<(u64, u64)> {
        (self.count > 0).then(|| self.partial().greatest(self.variant))
    }

    #[inline(always)]
    fn partial(self) -> Partial {
        self.passes.unscaled.get(self.number)
    }
}
