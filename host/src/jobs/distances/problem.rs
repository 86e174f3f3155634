//! A `distances` job that has passed its checks.

use std::sync::Arc;

use nalgebra::DMatrix;
use tuplewise_gpu::index::Triangle;
use tuplewise_gpu::ops::metric::{MetricKind, Preparation, Variant};

use super::bits::are_booleans;
use super::extent::{Extent, Form};
use super::own::{Choice, Function};
use super::spread::{self, Sample};
use super::{Distances, Metric};
use crate::base::error::require;
use crate::data::place::Place;
use crate::formula::{Compiled, Scope};
use crate::primitives::geometry::Geometry;
use crate::primitives::periodic::wrapping;
use crate::primitives::points::attribute_count;
use crate::primitives::traversal::systems::Placed;
use crate::runtime::gpu::Gpu;
use crate::runtime::pipeline::blocks::row_range;
use crate::runtime::simd::Simd;
use crate::{Formula, Result, Table};

/// Leaves 32-bit counts of axes room to step past the last.
const WIDEST: usize = 1 << 31;
/// The counts that an `f32` holds exactly.
const MOST_BITS_IN_F32: usize = 1 << 24;
/// Fewer booleans are compared about as fast as their bits are counted.
const FEWEST_TO_PACK: usize = 16;
/// Past these, the spread's own vectors and matrices would take many GiB.
const WIDEST_STANDARDISED: usize = 1 << 24;
const WIDEST_WHITENED: usize = 1 << 14;
/// The instructions for a distance that take as long as to read and write its image.
const COST_OF_MIRRORING: f64 = 48.0;
/// The instructions for each axis that find the nearest image.
const COST_OF_A_BOX: f64 = 3.0;
/// The instructions for each axis, and after the last.
const GUESSED_COST_OF_A_TERM: (f64, u32) = (6.0, 40);

pub(crate) struct Problem<'a, T> {
    pub points: Table<'a, T>,
    /// `None` within one set.
    pub others: Option<Table<'a, T>>,
    /// Those of the points, and of the others.
    pub attributes: [Option<Table<'a, T>>; 2],
    pub attribute_count: u32,
    /// `None` for a metric.
    pub function: Option<Function<T>>,
    pub extent: Extent,
    pub width: u32,
    /// The width that a metric counts: that of the tables, or the bits in their words.
    pub measured_width: u32,
    pub preparation: Preparation,
    pub variant: Variant,
    /// Minkowski's `p`.
    pub power: T,
    /// For `seuclidean`, one for each axis. In a skewed cell, the frame of its lattice.
    factors: Vec<T>,
    pub geometry: Geometry<T>,
    /// Where the spread is found, once the job has chosen a GPU.
    pub(super) gpu: Option<&'a Arc<Gpu>>,
    has_taken_in_points: bool,
}

impl<'a, T: Simd> Problem<'a, T> {
    /// Checks a job, without reading its tables.
    pub fn new(job: &Distances<'a, T>) -> Result<Self> {
        let (preparation, kind) = match job.packed_bits {
            Some(_) => (Preparation::WORDS, job.metric.metric().kind_for_bits()?),
            None => job.metric.metric().recipe()?,
        };
        let width = Table::common_width(&job.points, job.others.as_ref())?;
        let extent = extent(job)?;
        check_options(job, width)?;
        let attribute_count = attribute_count(
            (&job.points, job.attributes.as_ref()),
            (job.others.as_ref(), job.other_attributes.as_ref()),
        )?;
        let mut geometry = Geometry::new(&job.domain, &job.points, job.others.as_ref())?;
        // A box that is open on every axis changes no bit.
        (geometry.sides).take_if(|sides| !sides.0.iter().any(|side| side.widen().is_finite()));
        let function = function(job, &geometry, width, attribute_count)?;
        let width = width.unwrap_or(0);
        let count = job
            .points
            .rows()
            .saturating_add(job.others.as_ref().map_or(0, Table::rows));
        let needs_covariance = job.metric.metric() == Metric::Mahalanobis
            && job.inverse_covariance.is_none()
            && count > 1
            && extent.len() > 0;
        require!(
            !needs_covariance || count > width,
            "the covariance is singular: mahalanobis needs more rows than columns, and there are {count} rows of {width}"
        );
        let widest = match job.metric.metric() {
            Metric::SEuclidean => WIDEST_STANDARDISED,
            Metric::Mahalanobis => WIDEST_WHITENED,
            _ => WIDEST,
        };
        require!(
            width <= widest,
            "the rows have {width} columns, and for {} the limit is 2^{}",
            job.metric,
            widest.ilog2()
        );
        require!(
            !kind.counts_bits() || size_of::<T>() == 8 || width <= MOST_BITS_IN_F32,
            "{} counts up to 2^24 columns in f32, and the rows have {width}; use f64",
            job.metric
        );
        let power = match job.metric.metric() {
            // Below this, `f32` would take it for 0.
            Metric::Minkowski(p) => p.max(1e-30),
            _ => 2.0,
        };
        let filled = |table: &Option<_>| table.clone().map(Table::with_nan_for_missing).transpose();
        Ok(Self {
            points: job.points.clone().with_nan_for_missing()?,
            others: filled(&job.others)?,
            attributes: [filled(&job.attributes)?, filled(&job.other_attributes)?],
            attribute_count,
            function,
            extent,
            width: width as u32,
            measured_width: job.packed_bits.unwrap_or(width as u32),
            preparation,
            variant: Variant {
                is_periodic: geometry.is_periodic(),
                is_skewed: geometry.vectors.is_some(),
                ..Variant::new(kind, preparation.axes::<T>(width as u32))
            },
            power: T::narrowed(power),
            factors: Vec::new(),
            geometry,
            gpu: None,
            has_taken_in_points: false,
        })
    }

    /// The memory that [`Problem::take_in_points`] needs, besides that of uploading the tables.
    pub(super) fn spread_bytes(&self, metric: Metric) -> u64 {
        let count = self
            .tables()
            .map(Table::rows)
            .fold(0, usize::saturating_add);
        let finding = |whitens| spread::bytes(count, self.width as usize, whitens);
        match metric {
            Metric::SEuclidean => finding(false),
            Metric::Mahalanobis => self
                .tables()
                .map(Table::bytes)
                .fold(finding(true), u64::saturating_add),
            _ if self.variant.is_skewed => (self.tables().map(Table::bytes))
                .fold(Placed::bytes(&self.geometry, 0), u64::saturating_add),
            _ => 0,
        }
    }

    /// Does, once, what needs the tables read: a box's part, or else the spread's, as no metric has both.
    pub fn take_in_points(&mut self, job: &Distances<T>) -> Result<()> {
        if std::mem::replace(&mut self.has_taken_in_points, true) {
            return Ok(());
        }
        if !self.variant.is_periodic {
            return self.take_in_spread(job);
        }
        let wrapping = wrapping(job.device, self.tables(), self.reads_coordinates())?;
        if let Some(sides) = &mut self.geometry.sides {
            sides.open_uncrossed(wrapping);
        }
        let Some((lattice, _)) = self.geometry.first_lattice(0.0, wrapping)? else {
            return Ok(());
        };
        self.factors = bytemuck::cast_slice(&[lattice.frame]).to_vec();
        // Otherwise the job that measures them wraps them.
        if self.variant.is_skewed && self.extent.len() > 0 {
            let place = self.gpu.map_or(Place::Cpu(&job.device.cpu), Place::Gpu);
            let mut placed =
                Placed::new(place, &self.geometry, (&self.points, None), (0.0, wrapping))?;
            for table in std::iter::once(&mut self.points).chain(&mut self.others) {
                *table = placed.wrap(place, (&place.fetch(table)?, false), false)?;
            }
        }
        Ok(())
    }

    /// Makes `hamming` count bits if every value is 0 or 1, which gives the same results in less time and memory.
    pub(super) fn pack_booleans(&mut self) -> Result<()> {
        let has_suitable_width =
            (FEWEST_TO_PACK..=MOST_BITS_IN_F32).contains(&(self.width as usize));
        if self.variant.kind != MetricKind::HAMMING || !has_suitable_width || self.extent.len() == 0
        {
            return Ok(());
        }
        for table in self.tables() {
            if !are_booleans(table)? {
                return Ok(());
            }
        }
        self.preparation = Preparation::BITS;
        self.variant = Variant::new(
            MetricKind::DIFFERING_BITS,
            self.preparation.axes::<T>(self.width),
        );
        Ok(())
    }

    /// Whether a user's function may read where a point lies.
    pub fn reads_coordinates(&self) -> bool {
        match &self.function {
            None => false,
            Some(Function::Formula(compiled)) => compiled.reads_coordinates(self.width as usize),
            Some(Function::Term(_)) => true,
        }
    }

    /// Finds the factors or whitens the rows, if the metric measures in units of the columns' spread.
    fn take_in_spread(&mut self, job: &Distances<T>) -> Result<()> {
        if !matches!(
            job.metric.metric(),
            Metric::SEuclidean | Metric::Mahalanobis
        ) || self.extent.len() == 0
            || self.width == 0
        {
            return Ok(());
        }
        if self.others.is_none() && self.points.rows() == 1 {
            // The only cell is on the diagonal, whatever the units.
            self.factors = vec![T::zeroed(); self.width as usize];
            return Ok(());
        }
        if let Some(gpu) = self.gpu {
            // The job would upload them next.
            for table in std::iter::once(&mut self.points).chain(&mut self.others) {
                *table = gpu.resident(table)?.into_table();
            }
        }
        let sample = Sample {
            place: self.gpu.map_or(Place::Cpu(&job.device.cpu), Place::Gpu),
            tables: self.tables().collect(),
            width: self.width as usize,
        };
        if job.metric.metric() == Metric::SEuclidean {
            self.factors = sample.factors(job.variances)?;
        } else {
            let given = job.inverse_covariance.as_ref().map(as_matrix).transpose()?;
            let mut whitened = sample.whitened(given.as_ref())?.into_iter();
            self.points = whitened.next().expect("there is a first set");
            self.others = whitened.next();
        }
        Ok(())
    }
}

impl<'a, T> Problem<'a, T> {
    /// The rows' set and the columns' set, each with its attributes.
    pub fn sets(&self) -> [(&Table<'a, T>, Option<&Table<'a, T>>); 2] {
        let rows = (&self.points, self.attributes[0].as_ref());
        let others = self
            .others
            .as_ref()
            .map(|others| (others, self.attributes[1].as_ref()));
        [rows, others.unwrap_or(rows)]
    }

    /// What a measure reads for each axis, if anything: a box's sides, or else the factors.
    pub fn by_axis(&self) -> &[T] {
        (self.geometry.sides.as_ref()).map_or(&self.factors, |sides| &sides.0)
    }

    /// The one or two sets.
    pub fn tables(&self) -> impl Iterator<Item = &Table<'a, T>> {
        std::iter::once(&self.points).chain(&self.others)
    }

    /// Whether the distances are a metric's that [expands](Variant::expands).
    pub fn expands(&self) -> bool {
        self.function.is_none() && self.variant.expands()
    }

    /// Whether such a metric reads each row's squared norm.
    pub fn needs_norms(&self) -> bool {
        self.function.is_none() && self.variant.needs_norms()
    }

    /// The values in a prepared row, whose last are its attributes.
    pub fn values_in_a_row(&self) -> u32 {
        self.preparation.values::<T>(self.width) + self.attribute_count
    }

    /// The values that a back end keeps for a row: the prepared ones, and then any norm.
    pub fn values_with_norm(&self) -> u32 {
        self.values_in_a_row() + u32::from(self.needs_norms())
    }

    /// Roughly the instructions that a distance takes, in the rows' type.
    pub fn cost(&self) -> f64 {
        let (in_an_axis, after) = match &self.function {
            None => (self.variant.kind.instructions(), 8),
            Some(Function::Formula(compiled)) => {
                (2.0, 8 + compiled.instructions(compiled.exact_purposes()))
            }
            Some(Function::Term(_)) => GUESSED_COST_OF_A_TERM,
        };
        let for_box = if self.variant.is_periodic {
            COST_OF_A_BOX
        } else {
            0.0
        };
        (in_an_axis + for_box) * f64::from(self.variant.axes) + f64::from(after)
    }

    /// Whether to copy one half of a square from the other. If distances are cheap, computing both
    /// halves is faster, and gives the same bits. Neither half holds the diagonal, so that must be zero.
    pub fn mirrors(&self) -> bool {
        self.extent.is_hollow_square() && self.cost() > COST_OF_MIRRORING
    }
}

fn function<T: Simd>(
    job: &Distances<T>,
    geometry: &Geometry<T>,
    width: Option<usize>,
    attributes: u32,
) -> Result<Option<Function<T>>> {
    let compiled = |formulas: &[Option<Formula>]| -> Result<_> {
        let scope = Scope::Pair(width.unwrap_or(0).saturating_add(attributes as usize));
        let placed = |formula: &Formula| geometry.formula(formula, width.unwrap_or(0));
        let formulas = Vec::from_iter(formulas.iter().map(|formula| formula.as_ref().map(placed)));
        let compiled = Compiled::on_axes(scope, &formulas)?;
        compiled.check_constants::<T>()?;
        let columns = job.others.as_ref().unwrap_or(&job.points);
        compiled.check_indices::<T>((job.points.rows(), columns.rows()))?;
        Ok(Function::Formula(compiled))
    };
    Ok(match &job.metric {
        Choice::Metric(metric) => {
            require!(
                attributes == 0,
                "{metric} reads no attributes; a term or a formula can"
            );
            None
        }
        Choice::Formula(formula) => Some(compiled(&[Some(formula.clone())])?),
        Choice::OnAxes(formulas) => Some(compiled(formulas)?),
        Choice::Term(term) => {
            term.check(width, attributes)?;
            Some(Function::Term(term.clone()))
        }
    })
}

fn extent<T>(job: &Distances<T>) -> Result<Extent> {
    let count = job.points.rows();
    let (form, columns) = match (&job.others, job.is_square) {
        (None, false) => (Form::Condensed, count),
        (None, true) if matches!(job.metric, Choice::Metric(_)) => (Form::Square, count),
        // A user's function need not be symmetric, nor zero on the diagonal.
        (None, true) => (Form::Rectangle, count),
        (Some(others), is_square) => {
            require!(
                !is_square,
                "only the distances within one set can be square"
            );
            (Form::Rectangle, others.rows())
        }
    };
    let can_be_counted = match form {
        Form::Condensed => Triangle::new(count as u64).is_some(),
        _ => (count as u64).checked_mul(columns as u64).is_some(),
    };
    require!(can_be_counted, "there are 2^64 distances or more");
    let [start, end] = [job.rows.0, job.rows.1].map(|bound| bound.map(|row| row as u64));
    let rows = row_range((start, end), count as u64)?;
    Ok(Extent {
        form,
        rows: rows.start as usize..rows.end as usize,
        columns,
        has_zero_diagonal: form != Form::Rectangle && job.metric.metric() != Metric::InnerProduct,
    })
}

/// `width` is `None` if no row shows it.
fn as_matrix(table: &Table<f64>) -> Result<DMatrix<f64>> {
    let by_columns = table.clone().transposed().into_vec()?;
    Ok(DMatrix::from_vec(table.rows(), table.width(), by_columns))
}

fn check_options<T>(job: &Distances<T>, width: Option<usize>) -> Result<()> {
    let (metric, name) = (job.metric.metric(), &job.metric);
    let fits = |count| width.is_none_or(|width| width == count);
    let width = width.unwrap_or_default();
    require!(
        metric != Metric::Haversine || fits(2),
        "haversine takes two columns, latitude and longitude, and the rows have {width}"
    );
    require!(
        job.domain.cell.is_none() || metric.is_minkowski(),
        "{name} cannot be used in a periodic box, as it depends on where the points lie and not only on how \
         far apart they are: use euclidean, sqeuclidean, cityblock, chebyshev or minkowski"
    );
    let takes_spread = match metric {
        Metric::SEuclidean => job.variances.is_none(),
        Metric::Mahalanobis => job.inverse_covariance.is_none(),
        _ => false,
    };
    require!(
        !takes_spread || job.domain.batch.is_none(),
        "{name} would take its spread from all the systems of the batch together: scale the points first, or give a \
         search the spread"
    );
    if let Some(variances) = job.variances {
        require!(
            metric == Metric::SEuclidean,
            "only seuclidean takes variances, and the metric is {name}"
        );
        require!(
            fits(variances.len()),
            "there are {} variances for {width} columns",
            variances.len()
        );
        for (column, variance) in variances.iter().enumerate() {
            require!(
                *variance > 0.0,
                "the variance of column {column} must be above 0, and is {variance}"
            );
        }
    }
    if let Some(matrix) = &job.inverse_covariance {
        let (rows, columns) = matrix.shape();
        require!(
            metric == Metric::Mahalanobis,
            "only mahalanobis takes an inverse covariance, and the metric is {name}"
        );
        require!(
            rows == columns && fits(rows),
            "the inverse covariance is {rows} x {columns}, and the rows have {width} columns"
        );
        require!(
            as_matrix(matrix)?.iter().all(|value| value.is_finite()),
            "the inverse covariance has a NaN or an infinity"
        );
    }
    Ok(())
}
