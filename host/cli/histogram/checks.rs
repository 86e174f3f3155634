//! Jobs of at most one pair, which find what is wrong with the options before the real one starts.

use tuplewise::internal::Measure;
use tuplewise::{Batch, Bins, Cell, Device, Float, Histogram, Metric, Quantity, Table};
use tuplewise_files::FileFloat;

use super::axes::excess_of_cells;
use super::kinds::Groups;
use super::{Arguments, Plan};
use crate::failure::{Failure, Result};
use crate::periodic::Geometry;
use crate::sets::Sets;

const NO_CELL: &str = "--rdf needs --box, --cell, or an XYZ file with a Lattice that repeats";

impl Arguments {
    /// What the options alone show, before a large file is read.
    pub(super) fn check<T: Float>(&self, plan: &Plan, geometry: &Geometry) -> Result<()> {
        let (cpu, width, metric) = (Device::cpu(), geometry.width, plan.measure.metric());
        let (bins, one_bin) = (&plan.bins[0], Bins::linear(1, 0.0..=1.0)?);
        let empty =
            |width, bins| Table::<T>::from_rows(&[], width).map(|none| cpu.histogram(none, bins));
        if plan.axes.is_empty() && plan.measure.formula().is_none() && bins.edges()[0] < 0.0 {
            (empty(width, bins)?.metric(metric).run())
                .map_err(|error| self.binning.failure(error))?;
        }
        if let Some(cutoff) = self.cutoff {
            let job = empty(width, &one_bin)?.metric(metric).cutoff(cutoff);
            job.run().map_err(Failure::of_option("--cutoff"))?;
        }
        let is_in_space = width == 3 || matches!(self.periodic.sides(), Some([_]));
        if let Some(cell) = geometry.single_cell().filter(|_| is_in_space) {
            for quantity in plan.axes.iter().filter_map(|axis| axis.named.as_ref()) {
                let job = empty(3, &one_bin)?.quantity(quantity.clone()).cell(cell);
                let job = self
                    .axes
                    .los
                    .into_iter()
                    .fold(job, Histogram::line_of_sight);
                job.run()
                    .map_err(Failure::of_option(&format!("--axis {quantity}")))?;
            }
        }

        let is_of_r = match &plan.axes[..] {
            [] => true,
            [axis] => matches!(axis.named, Some(Quantity::R)),
            _ => false,
        };
        match geometry.single_cell() {
            _ if !self.rdf => Ok(()),
            _ if !is_of_r => Err(Failure::usage(
                "--rdf: g(r) needs a histogram whose one axis is r",
            )),
            _ if self
                .cutoff
                .is_some_and(|cutoff| Some(&cutoff) < bins.edges().last()) =>
            {
                Err(Failure::usage(
                    "--rdf: g(r) needs whole shells, and --cutoff is below the last edge",
                ))
            }
            _ if !geometry.is_possible => Err(Failure::usage(NO_CELL)),
            _ if matches!(plan.measure, Measure::Formula(_)) => Err(Failure::usage(
                "--rdf: g(r) needs a histogram of the Euclidean distance, and --metric is a formula",
            )),
            Some(cell) => {
                check_rdf::<T>(bins, metric, cell, width).map_err(Failure::of_option("--rdf"))
            }
            None => Ok(()),
        }
    }

    /// What depends on the files' kinds and cells.
    pub(super) fn check_with_points<T: Float + FileFloat>(
        &self,
        plan: &Plan,
        geometry: &Geometry,
        sets: &Sets<T>,
        groups: Option<&Groups>,
    ) -> Result<()> {
        let shape = Vec::from_iter(plan.bins.iter().map(|bins| bins.edges().len() - 1));
        if let Some(excess) = excess_of_cells(&shape, groups.map_or(1, Groups::count)) {
            return Err(Failure::Job(format!(
                "--by: {excess}; use fewer bins or kinds"
            )));
        }
        if self.rdf && geometry.single_cell().is_none() {
            let cell = sets
                .cell
                .as_ref()
                .ok_or_else(|| Failure::Job(NO_CELL.into()))?;
            check_rdf::<T>(
                &plan.bins[0],
                plan.measure.metric(),
                cell,
                sets.first().width(),
            )
            .map_err(|error| Failure::Job(format!("--rdf: {error}")))?;
        }
        Ok(())
    }
}

/// Finds g(r) of one pair in each cell, which fails where that of the points would.
fn check_rdf<T: Float>(
    bins: &Bins,
    metric: Metric,
    cell: &Cell,
    width: usize,
) -> tuplewise::Result<()> {
    let (cpu, batch) = (Device::cpu(), Batch::from_sizes(vec![2; cell.count()])?);
    let pairs = vec![T::zeroed(); 2 * cell.count() * width];
    let job = cpu
        .histogram(Table::from_rows(&pairs, width)?, bins)
        .metric(metric);
    let job = if cell.count() == 1 {
        job
    } else {
        job.batch(&batch)
    };
    job.cell(cell)
        .every_image()
        .run()?
        .radial_distribution()
        .map(drop)
}
