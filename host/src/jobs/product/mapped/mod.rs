//! A function of a product's rows, which are never stored. [`search`] runs it.

mod best;
mod collector;
mod filtered;
mod function;
pub(crate) mod kept;
mod lists;
mod plan;
pub(crate) mod problem;
pub(crate) mod search;
mod selection;
pub(crate) mod sweeper;
mod ties;

use std::fmt;

use tuplewise_gpu::jobs::product::kernels::kept::By;
use tuplewise_gpu::ops::reduce::Statistics;

use super::Product;
use crate::base::error::require;
use crate::base::ranks::{Team, even_part};
use crate::primitives::reductions::{ProductReduction, Summaries};
use crate::runtime::pipeline::blocks::Refusal;
use crate::{Element, Error, Float, Formula, Ranks, Result};
pub use filtered::Filtered;
pub use function::ProductFunction;
pub(crate) use function::{AnyRowFunction, Function};
pub use lists::{Input, List};
use search::{Job, Wanted};
pub use selection::{ResidentSelection, Selection};

impl<'a, T: Element> Product<'a, T> {
    /// Applies a function to every row, without storing the rows: a [`RowFunction`](crate::RowFunction),
    /// or a [`Formula`] whose columns are the lists. It computes in `f32` if they are, and else in `f64`.
    pub fn map<const WIDTH: usize>(
        self,
        function: impl ProductFunction<WIDTH>,
    ) -> Mapped<'a, T, T::Float> {
        Mapped::new(self, None, function.function::<T::Float>())
    }

    /// For the command, whose lists differ in type and may be too long to store. These take the place
    /// of the product's own, and have their lengths.
    #[doc(hidden)]
    pub fn map_lists<V: Float>(
        self,
        lists: Vec<Input<'a, V>>,
        test: Option<&Formula>,
        value: Option<&Formula>,
    ) -> Mapped<'a, T, V> {
        let (test, value) = (test.cloned(), value.cloned());
        Mapped::new(self, Some(lists), Function::Formulas { test, value })
    }
}

/// The values, of the type `V`, of a function of a product's rows: from [`Product::map`] or
/// [`Filtered::map`].
///
/// Its memory does not grow with the number of rows. Which rows are kept or chosen, and their values, are
/// the same on every device. Sums and variances are as for [`Pairs`](crate::Pairs).
///
/// ```
/// use tuplewise::{Device, Formula, reductions::{ArgMin, Min}};
///
/// let (device, sides) = (Device::auto(), [3, 5, 7, 9]);
/// let miss = Formula::new("abs(a * b - 44)")?.columns(["a", "b"]);
/// let mapped = || device.product([&sides, &sides]).map(&miss);
/// assert_eq!(mapped().reduce((Min, ArgMin))?, (Some(1.0), Some(7)));
///
/// let best = mapped().smallest(3)?;
/// assert_eq!(best.values, [1.0, 1.0, 5.0]);
/// assert_eq!(best.rows, [[5, 9], [9, 5], [7, 7]]);
/// assert_eq!(mapped().smallest_resident(3)?.numbers, [7, 13, 10]);
/// # Ok::<(), tuplewise::Error>(())
/// ```
#[must_use = "nothing is computed until a result is asked for"]
pub struct Mapped<'a, T, V = <T as Element>::Float> {
    product: Product<'a, T>,
    /// `None` for the product's own.
    lists: Option<Vec<Input<'a, V>>>,
    function: Function<V>,
    ddof: u64,
}

impl<'a, T: Element, V: Float> Mapped<'a, T, V> {
    fn new(
        product: Product<'a, T>,
        lists: Option<Vec<Input<'a, V>>>,
        function: Function<V>,
    ) -> Self {
        Self {
            product,
            lists,
            function,
            ddof: 1,
        }
    }

    /// Variances divide by the number of kept rows less this. The default is 1.
    pub fn ddof(mut self, ddof: u64) -> Self {
        self.ddof = ddof;
        self
    }

    /// As [`Pairs::across`](crate::Pairs::across). Such a job cannot be [streamed](Mapped::stream).
    pub fn across(mut self, ranks: &'a dyn Ranks) -> Self {
        self.product.job.team = Team::new(ranks);
        self
    }

    /// Reduces the values of the rows that are kept, in one pass.
    pub fn reduce<R: ProductReduction<V>>(self, reduction: R) -> Result<R::Output> {
        let (ddof, outputs, cpu) = (self.ddof, reduction.outputs(), &self.product.job.device.cpu);
        let statistics = outputs.statistics();
        let total = self.together(|job| search::summarise::<V>(job.into_job()?, statistics))?;
        let summaries = Summaries::of_totals::<V>(&[total], statistics, (total.count, ddof));
        let [total] =
            (summaries.finish(cpu, outputs)?).row::<V, _, R, 1>(&reduction, &|_, row| row)?;
        Ok(total)
    }

    /// The number of rows that are kept.
    pub fn count(self) -> Result<u64> {
        self.together(|job| Ok(search::summarise::<V>(job.into_job()?, Statistics::COUNT)?.count))
    }

    /// The `count` rows with the least values, or all if there are fewer: least first, then by number,
    /// and NaN last.
    pub fn smallest(self, count: usize) -> Result<Selection<T, V>> {
        let by = By::Least;
        self.whole(Wanted::Best { count, by }, false)?.download()
    }

    /// As [`Mapped::smallest`], but leaves them where [`Device::upload`](crate::Device::upload) would put a table.
    pub fn smallest_resident(self, count: usize) -> Result<ResidentSelection<T, V>> {
        let by = By::Least;
        self.whole(Wanted::Best { count, by }, true)
    }

    /// As [`Mapped::smallest`], with the greatest first. NaN is still last.
    pub fn largest(self, count: usize) -> Result<Selection<T, V>> {
        let by = By::Greatest;
        self.whole(Wanted::Best { count, by }, false)?.download()
    }

    /// As [`Mapped::largest`], but leaves them where [`Device::upload`](crate::Device::upload) would put a table.
    pub fn largest_resident(self, count: usize) -> Result<ResidentSelection<T, V>> {
        let by = By::Greatest;
        self.whole(Wanted::Best { count, by }, true)
    }

    /// The rows that are kept, in order. It fails with [`Error::ResultTooLarge`] once they pass half the
    /// device's memory limit, or the system refuses the memory.
    pub fn run(self) -> Result<Selection<T, V>> {
        self.whole(Wanted::InOrder, false)?.download()
    }

    /// As [`Mapped::run`], but leaves them where [`Device::upload`](crate::Device::upload) would put a table.
    pub fn run_resident(self) -> Result<ResidentSelection<T, V>> {
        self.whole(Wanted::InOrder, true)
    }

    /// Gives `take` the rows that are kept, in order, in blocks whose size follows the memory limit. An
    /// error from `take` ends the job.
    pub fn stream<E: From<Error>>(
        self,
        mut take: impl FnMut(Selection<T, V>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut refusal = Refusal::new();
        let outcome = self.together(|job| {
            require!(
                job.product.job.team.is_alone(),
                "a job across ranks cannot be streamed; give each rank its own rows, by `Product::split`"
            );
            selection::stream::<V>(job.into_job()?, &mut |block| {
                // SAFETY: the product is one of `T`.
                let block = unsafe { block.typed() }.download()?;
                refusal.call(|| take(block))
            })
        });
        refusal.or(outcome)
    }

    /// Every call that computes goes through this.
    fn together<R>(self, work: impl FnOnce(Self) -> Result<R>) -> Result<R> {
        Team::run(
            self,
            |job| (&job.product.job.team, &mut job.product.job.progress),
            |mapped| {
                let job = &mapped.product.job;
                job.team.agree(
                    (&job.shapes, job.copies, job.choice, job.rows),
                    "have different products",
                )?;
                if !job.team.is_alone() {
                    let lists = job
                        .lists()
                        .iter()
                        // SAFETY: each list is one of a product of `T`.
                        .map(|list| unsafe { Product::<T>::typed(list.clone()) });
                    job.team
                        .agree_on_tables(&mut Vec::from_iter(lists).iter())?;
                    job.team.agree_on_tables(
                        &mut mapped
                            .lists
                            .iter()
                            .flatten()
                            .filter_map(|input| input.list.stored()),
                    )?;
                }
                work(mapped)
            },
        )
    }

    /// A row's value is the same in any tile, so each rank can search a range of rows as a job of its own.
    fn whole(self, wanted: Wanted, resident: bool) -> Result<ResidentSelection<T, V>> {
        let resident = resident && self.product.job.device.keeps_results;
        self.together(|mut job| {
            let (rank, size) = job.product.job.team.place();
            let rows = even_part(&job.product.job.checked()?.rows, rank, size);
            job.product = job.product.rows(rows);
            let selected = selection::whole::<V>(job.into_job()?, wanted, resident)?;
            // SAFETY: the product is one of `T`.
            Ok(unsafe { selected.typed() })
        })
    }

    fn into_job(self) -> Result<Job<'a, V>> {
        let space = self.product.job.checked()?;
        let lists = match self.lists {
            Some(lists) => lists,
            None => lists::of_product(&self.product)?,
        };
        Job::new(self.product.job, space, lists, self.function)
    }
}

impl<T, V> fmt::Debug for Mapped<'_, T, V> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("Mapped");
        fields
            .field("product", &self.product)
            .finish_non_exhaustive()
    }
}
