//! The `unique` job: its options and its result. [`keys`] checks them, and [`run`] picks a back end.

pub(crate) mod cpu;
pub(crate) mod digits;
pub(crate) mod gpu;
pub(crate) mod keys;
pub(crate) mod run;

use std::fmt;
use std::marker::PhantomData;
use std::ops::ControlFlow;

use crate::base::progress::Callback;
use crate::data::table::AnyTable;
use crate::{Device, Fields, Progress, Result, Table, Tuples};
use keys::{Keys, Order};

impl Device {
    /// Starts a job for the distinct rows of a table, or of any other [`Tuples`].
    pub fn unique<'a, T: Fields>(&'a self, rows: impl Tuples<'a, T>) -> Unique<'a, T> {
        Unique {
            device: self,
            parts: rows.into_parts(),
            columns: None,
            order: Order::First,
            wanted: Wanted {
                rows: true,
                ..Wanted::default()
            },
            fingerprint_mask: u64::MAX,
            progress: Box::new(|_| ControlFlow::Continue(())),
            fields: PhantomData,
        }
    }
}

/// The distinct rows to find, from [`Device::unique`]. They come in the order of their first occurrence
/// unless you choose another.
///
/// Rows are equal if all their values are. All NaNs are equal, and so are -0.0 and 0.0; the row that is
/// kept is the first, bit for bit. The result is the same on every device and in every run. There may be
/// up to 4,000,000,000 rows, of up to 60,000,000 columns.
///
/// ```
/// use tuplewise::Device;
///
/// let rows = [[2_u16, 1], [1, 2], [2, 1], [1, 1], [1, 2]];
/// let distinct = Device::auto().unique(&rows).with_counts().run()?;
/// assert_eq!(distinct.rows.into_vec()?, [2, 1, 1, 2, 1, 1]);
/// assert_eq!(distinct.counts, Some(vec![2, 2, 1]));
/// # Ok::<(), tuplewise::Error>(())
/// ```
#[must_use = "nothing is computed until `run`, `run_resident` or `count` is called"]
pub struct Unique<'a, T> {
    device: &'a Device,
    parts: Result<Vec<AnyTable<'a>>>,
    columns: Option<Vec<usize>>,
    order: Order,
    wanted: Wanted,
    fingerprint_mask: u64,
    progress: Box<Callback<'a>>,
    fields: PhantomData<T>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Wanted {
    rows: bool,
    index: bool,
    inverse: bool,
    counts: bool,
    resident: bool,
}

/// What a [`Unique`] job found. `R` is a [`Table`], or another form of [`Tuples`] if the job was given one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Distinct<R, L = Vec<usize>> {
    /// The number of distinct rows.
    pub count: usize,
    /// The distinct rows. They lie column by column if the input does, and otherwise row by row.
    pub rows: R,
    /// For each of those, the number of the first row of the input that equals it.
    pub index: Option<L>,
    /// For each row of the input, the number of the distinct row that equals it.
    pub inverse: Option<L>,
    /// For each distinct row, how many rows of the input it stands for.
    pub counts: Option<L>,
}

impl<'a, T: Fields> Unique<'a, T> {
    /// Gives them in lexicographic order, with NaN last, as NumPy's `unique(axis=0)` does.
    pub fn sorted(mut self) -> Self {
        self.order = Order::Sorted;
        self
    }

    /// Merges only equal rows that are neighbours, as `uniq` does. Of this and [`Unique::sorted`], the
    /// last call holds.
    pub fn consecutive(mut self) -> Self {
        self.order = Order::Consecutive;
        self
    }

    /// Compares, and sorts by, only these columns, in this order. Whole rows are still kept.
    pub fn by_columns(mut self, columns: impl IntoIterator<Item = usize>) -> Self {
        // One past the limit is enough to refuse an endless list.
        let most = tuplewise_gpu::jobs::unique::MOST_COLUMNS as usize + 1;
        self.columns = Some(columns.into_iter().take(most).collect());
        self
    }

    /// Also gives [`Distinct::index`].
    pub fn with_index(mut self) -> Self {
        self.wanted.index = true;
        self
    }

    /// Also gives [`Distinct::inverse`].
    pub fn with_inverse(mut self) -> Self {
        self.wanted.inverse = true;
        self
    }

    /// Also gives [`Distinct::counts`].
    pub fn with_counts(mut self) -> Self {
        self.wanted.counts = true;
        self
    }

    /// As [`Pairs::progress`](crate::Pairs::progress). It is called between the job's few stages.
    pub fn progress(
        mut self,
        callback: impl FnMut(Progress) -> ControlFlow<()> + Send + 'a,
    ) -> Self {
        self.progress = Box::new(callback);
        self
    }

    /// Keeps only these bits of each row's hash, so that tests can see rows collide.
    #[doc(hidden)]
    pub fn with_fingerprint_mask(mut self, mask: u64) -> Self {
        self.fingerprint_mask = mask;
        self
    }

    /// Finds only the number of distinct rows.
    pub fn count(mut self) -> Result<u64> {
        self.wanted = Wanted::default();
        if self.order == Order::Sorted {
            self.order = Order::First;
        }
        Ok(self.find()?.count as u64)
    }

    /// Finds them, and brings them to the host's memory.
    pub fn run(self) -> Result<Distinct<T::Tables>> {
        let found = self.find()?;
        let list = |list: Option<Table<usize>>| list.map(Table::into_vec).transpose();
        Ok(Distinct {
            count: found.count,
            // SAFETY: they are rows of the input.
            rows: unsafe { T::from_parts(run::download(found.rows)?) },
            index: list(found.index)?,
            inverse: list(found.inverse)?,
            counts: list(found.counts)?,
        })
    }

    /// As [`Unique::run`], but leaves them where they were computed, with each list as a table of one
    /// column. An automatic device then takes a GPU for a job of any size that fits it.
    pub fn run_resident(mut self) -> Result<Distinct<T::Tables, Table<'static, usize>>> {
        self.wanted.resident = self.device.keeps_results;
        let found = self.find()?;
        Ok(Distinct {
            count: found.count,
            // SAFETY: they are rows of the input.
            rows: unsafe { T::from_parts(found.rows) },
            index: found.index,
            inverse: found.inverse,
            counts: found.counts,
        })
    }

    fn find(mut self) -> Result<run::Found> {
        let mut keys = Keys::new(self.parts?, self.columns, self.order)?;
        keys.fingerprint_mask = self.fingerprint_mask;
        run::run(self.device, keys, self.wanted, &mut self.progress)
    }
}

impl<T> fmt::Debug for Unique<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("Unique");
        fields
            .field("order", &self.order)
            .field("columns", &self.columns)
            .finish_non_exhaustive()
    }
}
