//! Decides whether a job's first pass takes the [tensor cores](tuplewise_gpu::schedule::traversal::tensor), and
//! prepares its points for them.

use std::any::Any;

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::ops::formula::{PairVariables, Spliced};
use tuplewise_gpu::ops::reduce::Merge;
use tuplewise_gpu::schedule::elementwise::sampled_row;
use tuplewise_gpu::schedule::pairs::Variant;
use tuplewise_gpu::schedule::traversal::tensor::products::{Halves, Layout, SHARE, WIDEST};
use tuplewise_gpu::schedule::traversal::tensor::split::{Form, Split, Words};
use tuplewise_gpu::schedule::traversal::tensor::{OfProducts, RecordProducts};
use tuplewise_gpu::schedule::traversal::{Flags, Points, Space};

use super::Sets;
use super::gpu::RecordKernel;
use super::systems::run_step;
use crate::data::place::{Array, Place};
use crate::formula::Compiled;
use crate::formula::splice::with_formula;
use crate::primitives::rows;
use crate::runtime::driver::LoadOptions;
use crate::runtime::module::Entry;
use crate::runtime::program::Step;
use crate::runtime::simd::Simd;
use crate::{Device, Result, Table};

/// Fewer take less time than the sample and the halves do.
const FEWEST_PAIRS: u64 = 1 << 24;
/// Of each set.
const SAMPLED: u32 = 32;
/// If more of the sample's pairs fail the test, nearly every leaf would take differences after its products.
const MOST_FAILURES: usize = 8;
/// The power of two that the sample's largest coordinate is scaled to, which leaves others room to be 16 times as large.
const SCALED: f64 = 11.0;

/// What a job asks of the tensor cores.
#[derive(Clone, Copy)]
pub(crate) struct Demands<'a> {
    pub compiled: &'a Compiled,
    /// Those of its programs that it runs.
    pub purposes: &'a [usize],
    /// An error in `r^2` matters to the function only in proportion to `r^2` plus this.
    pub flat_within: f64,
    /// Whether it has a sum for each axis.
    pub contracts: bool,
    /// Whether it gains from the tensor cores even if its points are narrow.
    pub takes_narrow: bool,
}

/// The centre and the scale of a job's halves.
pub(crate) struct Frame {
    centre: Vec<f32>,
    scale: f64,
    floor: f64,
    layout: Layout,
    contracts: bool,
    options: LoadOptions,
    pub function: Spliced<f32>,
}

impl Frame {
    /// If there is one, the job is marked for it. The points are at the `place`, and only a formula that is not long has
    /// demands. The kernel multiplies the factors of what is no pair by zero, so it must be told that they are finite.
    pub fn new<T: Simd>(
        (device, place): (&Device, Place),
        sets: &mut Sets<T>,
        demands: Option<Demands>,
        has_finite_factors: &dyn Fn() -> Result<bool>,
    ) -> Result<Option<Self>> {
        let Some(demands) = demands else {
            return Ok(None);
        };
        let (variant, width) = (sets.variant, sets.variant.pairs.width);
        let variables = demands.compiled.pair_variables(demands.purposes);
        let gives_dot = variables.has(PairVariables::DOT);
        let has_distances = (0..PairVariables::DOT).any(|variable| variables.has(variable));
        let layout = match width {
            ..=Variant::WIDEST_CONSTANT => Layout::NARROW,
            _ => Layout::new(width, gives_dot),
        };
        let has_products = width <= WIDEST && gives_dot != has_distances;
        let counts = [sets.row_count(), sets.column_count()];
        let pairs = u64::from(counts[0]) * u64::from(counts[1]);
        let fits = |count| Split::items(Form::Transposed, count, layout.steps()) <= u32::MAX.into();
        let others = [Flags::PERIODIC, Flags::LIMITED, Flags::SYSTEMS];
        let can = matches!(place, Place::Gpu(gpu) if gpu.card.capability >= (8, 0))
            && size_of::<T>() == 4
            && if layout.is_narrow() {
                demands.takes_narrow
            } else {
                has_products
            }
            && !variant.is_triangle()
            && !others.into_iter().any(|flag| variant.is(flag))
            && counts.into_iter().all(fits);
        let is_forced = device.always_takes_tensor_cores;
        if !can || pairs < if is_forced { 1 } else { FEWEST_PAIRS } || !has_finite_factors()? {
            return Ok(None);
        }

        let frame = |sets: &mut Sets<T>, compiled: &Compiled, (centre, scale, floor)| {
            sets.set_if(true, Flags::TENSOR);
            let options = LoadOptions::of(layout.constants());
            Some(Self {
                centre,
                scale,
                floor,
                layout,
                contracts: demands.contracts,
                options: with_formula::<f32>(options, compiled, demands.purposes, false),
                function: compiled.spliced(),
            })
        };
        if layout.is_narrow() {
            return Ok(frame(sets, demands.compiled, (Vec::new(), 1.0, 0.0)));
        }

        let columns = &sets.others.as_ref().unwrap_or(&sets.rows).points;
        let mut cells = [sample(&sets.rows.points, 0)?, sample(columns, 1)?].concat();
        let centre = match gives_dot {
            true => vec![0.0; width as usize],
            false => medians(&cells, width as usize),
        };
        for (cell, centre) in cells.iter_mut().zip(centre.iter().cycle()) {
            *cell -= centre;
        }
        let magnitudes = cells.iter().map(|cell| cell.abs());
        let largest = f64::from(magnitudes.max_by(f32::total_cmp).unwrap_or_default());
        // Within these, no square of the job's leaves the range of `f32`.
        if !(-30.0..30.0).contains(&largest.log2()) {
            return Ok(None);
        }
        let scale = (SCALED - largest.log2().ceil()).exp2();
        // At this distance, what a coordinate loses as a subnormal half is like any other rounding.
        let floor = f64::from(width) / (16.0 * scale * scale) - demands.flat_within;
        if !gives_dot && !is_forced && failures(&cells, width as usize, floor) > MOST_FAILURES {
            return Ok(None);
        }

        Ok(frame(
            sets,
            &with_dot_as_square(demands.compiled),
            (centre, scale, floor),
        ))
    }

    /// The memory that its halves take.
    pub fn bytes<T: Simd>(&self, sets: &Sets<T>) -> u64 {
        let (rows, columns) = (sets.row_count(), sets.column_count());
        let items = |form, count| Split::items(form, count, self.layout.steps());
        let words = items(Form::Rows, rows)
            + items(Form::Columns, columns)
            + u64::from(self.contracts) * items(Form::Transposed, columns);
        let numbers = items(Form::Norms, rows) + items(Form::Norms, columns);
        words * size_of::<Words>() as u64 + 4 * (numbers + self.centre.len() as u64)
    }

    /// The kernel of the recorder that `for_pass` gives, which adds options of its own.
    pub fn kernel<T: Simd, X, P: 'static>(
        self,
        with_own: impl FnOnce(LoadOptions) -> LoadOptions,
        axes: u32,
        for_pass: impl Fn(u32) -> X + 'static,
    ) -> RecordKernel<T, P>
    where
        X: OfProducts<Totals: Merge<Partial = P>> + 'static,
    {
        let (entry, options) = (Entry::built_in(), with_own(self.options.clone()));
        let kernel = RecordKernel::wrapping(entry, options, for_pass, move |place, space| {
            // SAFETY: the space is that of the job, whose points have so many axes.
            let (halves, arrays) = unsafe { self.split(place, space, axes) }?;
            Ok(move |rows| {
                let _kept_until_the_last_launch = &arrays;
                RecordProducts { rows, halves }
            })
        });
        let kernel: Box<dyn Any> = Box::new(kernel);
        *kernel.downcast().expect("only f32 has a frame")
    }

    /// # Safety
    /// The space is complete, and at this place. Its points have so many [axes](Points::axes).
    unsafe fn split(
        &self,
        place: Place,
        space: &Space<f32>,
        axes: u32,
    ) -> Result<(Halves, Vec<Array<f32>>)> {
        if self.layout.is_narrow() {
            return Ok((bytemuck::Zeroable::zeroed(), Vec::new()));
        }
        let centre = place.holding(self.centre.clone())?;
        let (at_centre, mut arrays) = (centre.global(), vec![centre]);
        let mut array = |form, points: Points<f32>| -> Result<Global<Words>> {
            let items = Split::items(form, points.count, self.layout.steps());
            let is_a_number = matches!(form, Form::Norms | Form::Floors);
            let array =
                arrays.push_mut(place.allocate(if is_a_number { items } else { 4 * items })?);
            let split = Split {
                points,
                centre: at_centre,
                array: array.global().cast(),
                form,
                scale: self.scale as f32,
                width: space.width,
                axes,
                steps: self.layout.steps(),
            };
            // SAFETY: the caller guarantees the points, and the array has room for each item.
            unsafe { run_step(place, split, items as u32) }.map(|()| split.array)
        };
        let numbers = if self.layout.gives_dot {
            Form::Floors
        } else {
            Form::Norms
        };
        let halves = Halves {
            rows: array(Form::Rows, space.rows)?,
            columns: array(Form::Columns, space.columns)?,
            transposed: match self.contracts {
                true => array(Form::Transposed, space.columns)?,
                false => Global::NONE,
            },
            row_norms: array(numbers, space.rows)?.cast(),
            column_norms: array(numbers, space.columns)?.cast(),
            centre: at_centre,
            unit: self.scale.recip() as f32,
            floor: self.floor as f32,
            slabs: self.layout.slabs,
        };
        Ok((halves, arrays))
    }
}

/// Rows from all over a table that has some. The two `turn`s take different ones, if it has enough.
fn sample<T: Simd>(table: &Table<T>, turn: u32) -> Result<Vec<f32>> {
    let row = |part| sampled_row(2 * part + turn, 2 * SAMPLED, table.rows() as u32);
    let cells = rows::take(table, &Vec::from_iter((0..SAMPLED).map(row)))?.into_vec()?;
    Ok(cells.into_iter().map(|cell| cell.widen() as f32).collect())
}

fn medians(cells: &[f32], width: usize) -> Vec<f32> {
    let of_axis = |axis| {
        let mut column = Vec::from_iter(cells[axis..].iter().step_by(width).copied());
        *column
            .select_nth_unstable_by(SAMPLED as usize, f32::total_cmp)
            .1
    };
    (0..width).map(of_axis).collect()
}

/// The pairs of the two centred samples that are too near for their norms.
fn failures(cells: &[f32], width: usize, floor: f64) -> usize {
    let dot = |one: &[f32], other: &[f32]| nalgebra::DVectorView::from(one).dot(&other.into());
    let points = Vec::from_iter(cells.chunks(width).map(|row| (row, dot(row, row))));
    let (rows, columns) = points.split_at(SAMPLED as usize);
    let pairs = (rows.iter()).flat_map(|row| columns.iter().map(move |column| (row, column)));
    let failed = pairs.filter(|&(&(row, one), &(column, other))| {
        let norms = f64::from(one + other);
        norms - 2.0 * f64::from(dot(row, column)) < SHARE * norms + floor
    });
    failed.count()
}

/// The kernel gives either quantity in the one place.
fn with_dot_as_square(compiled: &Compiled) -> Compiled {
    let mut programs = compiled.programs.clone();
    for step in programs.iter_mut().flat_map(|program| &mut program.0) {
        if *step == Step::Operand(PairVariables::DOT) {
            *step = Step::Operand(PairVariables::SQUARED_DISTANCE);
        }
    }
    Compiled {
        programs,
        columns: compiled.columns.clone(),
        parameters: compiled.parameters.clone(),
        gradient: Default::default(),
        axes: 1,
    }
}
