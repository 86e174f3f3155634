//! The `product` job: its options. [`problem`] checks them, [`lazy`] answers for single rows, and
//! [`run`] picks a back end for many. [`mapped`] applies a function to the rows, and stores none.

pub(crate) mod chosen;
pub(crate) mod cpu;
pub(crate) mod gpu;
mod lazy;
pub(crate) mod mapped;
pub(crate) mod problem;
mod run;

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, ControlFlow, Range, RangeBounds};

use crate::base::ranks::{Team, even_parts};
use crate::data::table::BitsTable;
use crate::runtime::pipeline::blocks::Refusal;
use crate::{Device, Element, Error, IntoTable, Progress, Result, Table};
use chosen::Rule;
pub use lazy::ProductRows;
pub use mapped::{Filtered, Mapped, ResidentSelection, Selection};
use problem::{Job, ListValues};

impl Device {
    /// Starts a job for every combination of a value from each list, with the last list varying fastest.
    ///
    /// A list is a reference to a slice, an array or a `Vec`, or a [`Table`] of one column, which may be
    /// on the GPU. There can be up to 1,048,576 of them.
    pub fn product<'a, T: Element>(
        &'a self,
        lists: impl IntoIterator<Item = impl IntoTable<'a, T>>,
    ) -> Product<'a, T> {
        let lists = lists.into_iter().take(problem::WIDEST + 1);
        let (shapes, lists) = lists
            .map(|list| list.into().into_bits())
            .map(|list| ((list.rows() as u64, list.width()), BitsTable::new(list)))
            .unzip();
        Product::new(self, shapes, ListValues::Values(lists))
    }

    /// As [`Device::product`] of the lists `0..length`, which take no memory. `T` is an integer type,
    /// or `bool`, that holds every index.
    ///
    /// ```
    /// let device = tuplewise::Device::auto();
    /// let grid = device.product_of_indices::<u64>([1 << 40, 1000]);
    /// assert_eq!(grid.row(5_000_000_000_123)?, [5_000_000_000, 123]);
    /// # Ok::<(), tuplewise::Error>(())
    /// ```
    pub fn product_of_indices<T: Element>(
        &self,
        lengths: impl IntoIterator<Item = u64>,
    ) -> Product<'_, T> {
        let lengths = lengths.into_iter().take(problem::WIDEST + 1);
        let shapes = lengths.map(|length| (length, 1)).collect();
        Product::new(self, shapes, ListValues::indices::<T>())
    }
}

/// A Cartesian product, or the combinations or permutations of one list, from [`Device::product`] or [`Device::product_of_indices`].
///
/// It is lazy, so it may have up to 2^64 - 1 rows. Values are copied bit for bit, on every device.
///
/// ```
/// use tuplewise::Device;
///
/// let device = Device::auto();
/// let (sizes, counts) = (vec![7, 8], vec![1, 2, 3]);
/// let product = device.product([&sizes, &counts]);
/// assert_eq!(product.row_count()?, 6);
/// assert_eq!(product.row(4)?, [8, 2]);
/// assert_eq!(product.row_number(&[8, 2])?, Some(4));
/// assert_eq!(product.rows(2..5).run()?.into_vec()?, [7, 3, 8, 1, 8, 2]);
/// # Ok::<(), tuplewise::Error>(())
/// ```
#[must_use = "no rows are made until `run`, `run_resident`, `fill`, `stream`, `iter`, `map` or `filter` is called"]
pub struct Product<'a, T> {
    /// It gives only cells that have the bits of a `T`.
    job: Job<'a>,
    element: PhantomData<T>,
}

/// Consecutive rows of a product, from [`Product::stream`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProductBlock<'a, T> {
    /// The number of the first in the whole product.
    pub first_row: u64,
    /// They are in the host's memory.
    pub rows: Table<'a, T>,
}

impl<'a, T: Element> Product<'a, T> {
    fn new(device: &'a Device, shapes: Vec<(u64, usize)>, cells: ListValues<'a>) -> Self {
        let job = Job {
            device,
            shapes,
            cells,
            cell_bytes: size_of::<T>(),
            copies: 1,
            choice: None,
            rows: (Bound::Unbounded, Bound::Unbounded),
            is_column_major: false,
            team: Team::default(),
            progress: Box::new(|_| ControlFlow::Continue(())),
        };
        Self {
            job,
            element: PhantomData,
        }
    }

    /// Takes the lists so many times over, as `a, b, a, b`. This makes powers of one list.
    pub fn repeat(mut self, times: usize) -> Self {
        self.job.copies = self.job.copies.saturating_mul(times);
        self
    }

    /// Takes `k` values from the one list, in the list's order and in every way, as Python's
    /// `itertools.combinations` does. Values count by their positions, so equal ones make equal rows.
    ///
    /// ```
    /// let device = tuplewise::Device::auto();
    /// let pairs = device.product([&[7, 8, 9]]).combinations(2).run()?;
    /// assert_eq!(pairs, [[7, 8], [7, 9], [8, 9]]);
    ///
    /// let subsets = device.product_of_indices::<u8>([100]).combinations(10);
    /// assert_eq!(subsets.row_count()?, 17_310_309_456_440);
    /// assert_eq!(subsets.row(91)?, [0, 1, 2, 3, 4, 5, 6, 7, 9, 10]);
    /// # Ok::<(), tuplewise::Error>(())
    /// ```
    pub fn combinations(self, k: usize) -> Self {
        self.choosing(Rule::Combinations, k)
    }

    /// As [`Product::combinations`], where a value may be taken again.
    pub fn combinations_with_replacement(self, k: usize) -> Self {
        self.choosing(Rule::WithReplacement, k)
    }

    /// Takes `k` values from the one list, in every way and every order, as Python's `itertools.permutations` does.
    pub fn permutations(self, k: usize) -> Self {
        self.choosing(Rule::Permutations, k)
    }

    /// For the command, which has the rule as a value.
    #[doc(hidden)]
    pub fn choosing(mut self, rule: Rule, k: usize) -> Self {
        self.job.choice = Some((rule, k));
        self
    }

    /// Gives only these rows. Their numbers always count in the whole product.
    pub fn rows(mut self, rows: impl RangeBounds<u64>) -> Self {
        self.job.rows = (rows.start_bound().cloned(), rows.end_bound().cloned());
        self
    }

    /// Stores the result, or each block of a stream, column by column.
    pub fn column_major(mut self) -> Self {
        self.job.is_column_major = true;
        self
    }

    /// Gives each value's position in its list, in place of the value. `I` is an integer type, or
    /// `bool`, that holds every index.
    pub fn indices<I: Element>(self) -> Product<'a, I> {
        let job = Job {
            cells: ListValues::indices::<I>(),
            cell_bytes: size_of::<I>(),
            ..self.job
        };
        Product {
            job,
            element: PhantomData,
        }
    }

    /// As [`Pairs::progress`](crate::Pairs::progress).
    pub fn progress(
        mut self,
        callback: impl FnMut(Progress) -> ControlFlow<()> + Send + 'a,
    ) -> Self {
        self.job.progress = Box::new(callback);
        self
    }

    /// The number of rows that it would give, or an error if its lists and options do not go together.
    pub fn row_count(&self) -> Result<u64> {
        let rows = self.job.checked()?.rows;
        Ok(rows.end - rows.start)
    }

    /// As [`Distances::split`](crate::Distances::split), for [`Product::rows`].
    pub fn split(&self, parts: usize) -> Result<Vec<Range<u64>>> {
        even_parts(&self.job.checked()?.rows, parts)
    }

    /// Stores the rows in the host's memory. If the system refuses that memory, or they pass the
    /// device's memory limit, it fails at once with [`Error::ResultTooLarge`].
    pub fn run(self) -> Result<Table<'static, T>> {
        let cells = run::whole(self.job, false)?;
        // SAFETY: the job stores only cells of the lists, or indices that were checked to fit a `T`.
        Ok(unsafe { Self::typed(cells) })
    }

    /// As [`Product::run`], but leaves them where [`Device::upload`] would put a table.
    pub fn run_resident(self) -> Result<Table<'static, T>> {
        let resident = self.job.device.keeps_results;
        let cells = run::whole(self.job, resident)?;
        // SAFETY: the job stores only cells of the lists, or indices that were checked to fit a `T`.
        Ok(unsafe { Self::typed(cells) })
    }

    /// Stores the rows in `output`, which has a value for each cell of them, and no more.
    pub fn fill(self, output: &mut [T]) -> Result<()> {
        let length = size_of_val(output);
        // SAFETY: an element has no padding, and the job stores only the bits of a `T`.
        let bytes = unsafe { std::slice::from_raw_parts_mut(output.as_mut_ptr().cast(), length) };
        run::fill(self.job, bytes)
    }

    /// Gives `take` the rows in blocks, in order and on this thread. The blocks' size follows the memory limit, so
    /// the product may have any size. An error from `take` ends the job.
    ///
    /// ```
    /// let device = tuplewise::Device::auto().with_memory_limit(1 << 16);
    /// let mut twenties = 0;
    /// device.product([&[1, 2, 3, 4, 5, 6]]).repeat(6).stream(|block| {
    ///     let rolls = block.rows.as_slice().unwrap().chunks(6);
    ///     twenties += rolls.filter(|dice| dice.iter().sum::<i32>() == 20).count();
    ///     Ok::<(), tuplewise::Error>(())
    /// })?;
    /// assert_eq!(twenties, 4221);
    /// # Ok::<(), tuplewise::Error>(())
    /// ```
    pub fn stream<E: From<Error>>(
        self,
        mut take: impl FnMut(ProductBlock<'_, T>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut refusal = Refusal::new();
        let outcome = run::stream(self.job, &mut |first_row, block| {
            refusal.call(|| {
                take(ProductBlock {
                    first_row,
                    // SAFETY: the job stores only cells of the lists, or indices that were checked to fit a `T`.
                    rows: unsafe { Self::typed(block) },
                })
            })
        });
        refusal.or(outcome)
    }

    /// # Safety
    /// Every cell has the bits of a `T`, as those of the job's lists and of its result do.
    unsafe fn typed(cells: BitsTable<'_>) -> Table<'_, T> {
        let bits = BitsTable::into_table(cells).expect("the job's cells have one size");
        // SAFETY: every cell has the bits of a `T`, which the caller guarantees.
        unsafe { Table::from_bits(bits) }
    }
}

impl<T> fmt::Debug for Product<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let lengths: Vec<_> = self.job.shapes.iter().map(|shape| shape.0).collect();
        let mut fields = formatter.debug_struct("Product");
        fields
            .field("lengths", &lengths)
            .field("repeat", &self.job.copies)
            .field("choice", &self.job.choice);
        fields.field("rows", &self.job.rows).finish_non_exhaustive()
    }
}
