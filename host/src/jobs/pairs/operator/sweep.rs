//! One run of the [backward recorder](tuplewise_gpu::jobs::pairs::operator::backward) over a job's pairs.

use tuplewise_gpu::jobs::pairs::gradient::WIDEST_NARROW;
use tuplewise_gpu::jobs::pairs::operator::Shape;
use tuplewise_gpu::jobs::pairs::operator::backward::{
    Backward, backward_records, backward_tail_bytes, backward_totals, backward_words,
};
use tuplewise_gpu::ops::reduce::{Merge, Statistics};
use tuplewise_gpu::schedule::traversal::Points;
use tuplewise_gpu::schedule::traversal::tensor::contract;

use super::factors::{self, Block, RowSums, Side};
use super::functions::{Pass, with_shape};
use crate::data::place::Place;
use crate::formula::partials::Through;
use crate::jobs::pairs::by_row::Run;
use crate::primitives::traversal::records::Recording;
use crate::primitives::traversal::tensor::{Demands, Frame};
use crate::runtime::simd::Simd;
use crate::{Pairs, Result, Table};

pub(super) struct Sweep<'a, T> {
    /// Where the sides are, and the job's tables.
    pub place: Place<'a>,
    pub rows: &'a Side<'a, T>,
    pub columns: &'a Side<'a, T>,
    /// It lacks what follows from the rest.
    pub shape: Shape,
    /// `None` if the sums for each axis are not wanted.
    pub through: Option<Through>,
    pub flat_within: f64,
}

pub(super) struct Swept<T: 'static> {
    pub sums: RowSums,
    /// As [`Pack::lacking`](tuplewise_gpu::jobs::pairs::operator::pack::Pack::lacking).
    pub lacking: [Table<'static, T>; 2],
    /// The total's, or each system's.
    pub shares: Vec<Vec<f64>>,
}

impl<T: Simd> Sweep<'_, T> {
    /// The job's first set is that of the rows.
    pub fn run(&self, job: Pairs<T>, pass: Pass<T>) -> Result<Swept<T>> {
        let (place, device, (rows, width)) = (self.place, job.device, job.points.shape());
        let mut run = Run::new(
            Pairs {
                is_per_point: true,
                ..job
            },
            Statistics::NONE,
            pass.needs,
        )?;
        let (sets, width) = (&mut run.sets, width as u32);
        let is_a_mean = self.rows.means.is_some() || self.columns.means.is_some();
        let has_lead = |side: &Side<T>| is_a_mean || side.vectors.is_none();
        let axes = if width <= WIDEST_NARROW {
            Shape::NARROW
        } else {
            Shape::WIDE
        };
        let shape = Shape {
            attributes: sets.variant.pairs.attributes,
            vectors: u32::from(has_lead(self.columns)) + self.columns.width(),
            ..self.shape
        };
        let shape = (shape.and_if(self.through.is_some(), axes))
            .and_if(self.through == Some(Through::Dot), Shape::THROUGH_DOT);

        let points = u64::from(sets.row_count()) + u64::from(sets.column_count());
        let mut held =
            points * u64::from(shape.attributes + shape.vectors + 3) * size_of::<T>() as u64;
        device.spare_memory(held)?;
        let lacking = [
            place.allocate::<T>(rows as u64)?,
            place.allocate(rows as u64)?,
        ];
        let [of_columns, of_rows] =
            [(self.columns, None), (self.rows, Some(&lacking))].map(|(side, lacking)| Block {
                side,
                has_lead: has_lead(side),
                lacking,
            });
        // SAFETY: all are at the place, and each side has a row for each point of its set.
        sets.variant.pairs.attributes = unsafe {
            match &mut sets.others {
                Some(others) => factors::pack(place, others, shape, &[of_columns])?
                    .max(factors::pack(place, &mut sets.rows, shape, &[of_rows])?),
                None => factors::pack(place, &mut sets.rows, shape, &[of_columns, of_rows])?,
            }
        };
        let lacking = lacking.map(|array| array.into_table((rows, 1)));
        (sets.rows.weights, sets.variant.pairs.weighted) = (Some(lacking[1].clone()), true);

        let formula = pass
            .formula
            .filter(|&(.., is_long)| !is_long && !shape.is(Shape::ORDERED));
        let demands = formula.map(|(compiled, purposes, _)| Demands {
            compiled,
            purposes,
            flat_within: self.flat_within,
            contracts: shape.is(Shape::WIDE),
            takes_narrow: false,
        });
        let are_finite = || Ok(self.rows.is_finite(device)? && self.columns.is_finite(device)?);
        let (on_gpu, tail_bytes) = match Frame::new((device, place), sets, demands, &are_finite)? {
            Some(frame) => {
                held += frame.bytes(sets);
                let (function, axes) = (frame.function, Points::<T>::axes(sets.variant));
                let kernel = frame.kernel(
                    |options| with_shape(options, shape),
                    axes,
                    move |_| Backward::<_, true> { function, shape },
                );
                (Ok(kernel), contract::tail_bytes(width))
            }
            None => (
                (pass.on_gpu)(shape, sets.variant),
                backward_tail_bytes::<T>(width, pass.formula.is_some()),
            ),
        };
        let (totals, words_in_a_row) = (backward_totals(shape), backward_words(shape, width));
        let recording = Recording {
            totals,
            record_bytes: backward_records(shape).bytes(),
            tail_bytes: u64::from(shape.is(Shape::WIDE)) * tail_bytes,
            result_bytes: u64::from(words_in_a_row) * size_of::<f64>() as u64,
            finished_bytes: 0,
            results_are_records: false,
            passes: 1,
            has_total: true,
            instructions: pass.instructions + shape.vectors + 2 * width.min(1 << 20),
            on_cpu: &|part| (pass.on_cpu)(shape, part),
            cpu_bytes: pass.cpu_bytes,
            on_gpu,
        };
        // SAFETY: both back ends run `Backward` of this shape, for the function that the sets were checked for. They have its factors.
        let recorded = unsafe { factors::record(&mut run, (place, held), recording) }?;
        let fields = totals.words() as usize;
        let shares = match run.job.is_per_system {
            true => bytemuck::cast_vec(
                recorded
                    .totals
                    .into_vec(run.job.domain.systems() * fields)?,
            ),
            false => recorded.total[..fields].to_vec(),
        };
        Ok(Swept {
            sums: RowSums {
                words: recorded.results,
                rows,
                words_in_a_row,
            },
            lacking,
            shares: shares.chunks(fields).map(<[f64]>::to_vec).collect(),
        })
    }
}
