//! `--box`.

use clap::{ArgAction, Args};
use tuplewise::{Device, Float, Metric, Table};
use tuplewise_files::counted;

use crate::failure::{Failure, Result};

#[derive(Args)]
#[group(skip)]
pub struct Periodic {
    /// A periodic box, with one side for all axes or one for each; inf leaves an axis open
    ///
    /// Points outside it are wrapped, and each pair is measured to the nearest image.
    #[arg(id = "box", long, value_name = "L[,L...]", value_delimiter = ',')]
    #[arg(action = ArgAction::Set, allow_hyphen_values = true)]
    sides: Vec<f64>,
}

impl Periodic {
    /// A job without points finds a bad side, or a metric that has no box, before a large file is read.
    pub fn check<T: Float>(&self, metric: Metric) -> Result<()> {
        if self.sides.is_empty() {
            return Ok(());
        }
        let no_points = Table::<T>::from_rows(&[], self.fitting_width())?;
        Device::cpu()
            .distances(no_points, metric)
            .periodic(&self.sides)
            .value_count()
            .map_err(Failure::of_option("--box"))?;
        Ok(())
    }

    /// A width of points that it takes.
    pub fn fitting_width(&self) -> usize {
        // Haversine takes no other than 2.
        self.sides.len().max(2)
    }

    pub fn is_given(&self) -> bool {
        !self.sides.is_empty()
    }

    /// The sides for points of this width, if there is a box.
    pub fn sides_for(&self, width: usize) -> Result<Option<&[f64]>> {
        match self.sides.len() {
            0 => Ok(None),
            count if count == 1 || count == width => Ok(Some(&self.sides)),
            count => Err(Failure::Job(format!(
                "--box has {count} sides, and the points have {}; give one side or one for each, or \
                 choose the coordinates with --columns",
                counted(width, "coordinate")
            ))),
        }
    }
}
