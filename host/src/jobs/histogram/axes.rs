//! A histogram's axes once they have passed their checks, and what follows from them: the keys, and how far to look.

use tuplewise_gpu::jobs::histogram::shape::{MOST_AXES, Quantity as Code, Shape};
use tuplewise_gpu::math::vector::Scalar;

use super::thresholds::Thresholds;
use super::{Bins, LineOfSight, Quantity, directions};
use crate::base::error::require;
use crate::jobs::distances::own::Choice;
use crate::runtime::simd::Simd;
use crate::{Error, Metric, Pairs, Result, Table};

/// In one histogram, over all its groups.
pub const MOST_CELLS: usize = 1 << 26;
/// Far more than the rounding of a distance, or of what bounds it.
const MARGIN: f64 = 1.01;

/// What a job was told of its axes.
#[derive(Clone, Debug)]
pub(super) struct Request {
    /// The first has no quantity if it counts the job's metric.
    pub axes: Vec<(Option<Quantity>, Bins)>,
    pub line_of_sight: Option<LineOfSight>,
    pub cutoff: Option<f64>,
    pub counts_every_image: bool,
}

pub(super) struct Axes {
    /// Each one's quantity and edges. An angle has become a chord.
    pub list: Vec<(Code, Vec<f64>)>,
    pub is_midpoint: bool,
    pub cutoff: Option<f64>,
    pub counts_every_image: bool,
    /// Whether the one axis is the Euclidean distance, whose bins are whole shells.
    pub has_shells: bool,
    /// If an axis is a chord, the least and the greatest distance of a point from the origin.
    pub radii: Option<[f64; 2]>,
}

impl Request {
    /// Gives the axes. The job's `choice` of a metric becomes the function that they need.
    pub fn check<T: Simd>(&self, job: &Pairs<T>, choice: &mut Choice<T>) -> Result<Axes> {
        let count = self.axes.len();
        require!(
            count <= MOST_AXES,
            "a histogram has up to {MOST_AXES} axes, and this has {count}"
        );
        let mut quantities = Vec::from_iter(self.axes.iter().map(|(quantity, _)| quantity.clone()));
        if quantities[0].is_none() {
            quantities[0] = self.quantity_of(choice)?;
        }
        if quantities[0].is_some() {
            let formulas = Vec::from_iter(quantities.iter().map(|quantity| match quantity {
                Some(Quantity::Formula(formula)) => Some(formula.clone()),
                _ => None,
            }));
            *choice = match formulas.iter().any(Option::is_some) {
                true => Choice::OnAxes(formulas),
                false => Choice::Metric(Metric::Euclidean),
            };
        }

        let width = Table::common_width(&job.points, job.others.as_ref())?;
        let repeats = job.domain.cell.is_some();
        let is_midpoint = self
            .line_of_sight
            .map_or(!repeats, |it| it == LineOfSight::Midpoint);
        let mut list = Vec::new();
        for (quantity, (_, bins)) in quantities.iter().zip(&self.axes) {
            let code = match quantity {
                None | Some(Quantity::Formula(_)) => Code::FUNCTION,
                Some(Quantity::R) => Code::R,
                Some(Quantity::RPerp) => Code::R_PERP,
                Some(Quantity::RPar) => Code::R_PAR,
                Some(Quantity::Mu) => Code::MU,
                Some(Quantity::Theta) => Code::CHORD,
            };
            if let Some(quantity) = quantity
                .as_ref()
                .filter(|_| ![Code::FUNCTION, Code::R].contains(&code))
            {
                let width = width.unwrap_or(3);
                require!(
                    width == 3,
                    "{quantity} is of points with the 3 Cartesian coordinates x, y and z, and these have {width}"
                );
                require!(
                    !repeats || code != Code::CHORD,
                    "theta is an angle at the origin, which a periodic box or cell does not have"
                );
                require!(
                    !repeats || !is_midpoint,
                    "the midpoint line of sight starts at the origin, which a periodic box or cell does not have; take z"
                );
            }
            list.push(match code {
                Code::CHORD => (code, directions::chords::<T>(bins.edges())),
                _ => (code, bins.edges().into()),
            });
        }

        let is_r = matches!(list[..], [(Code::R, _)]);
        require!(
            !self.counts_every_image || is_r,
            "every image is counted only by the Euclidean distance, as for g(r), and not by {}",
            self.names(choice).join(" and ")
        );
        if let Some(cutoff) = self.cutoff {
            require!(
                T::from_f64(cutoff) > T::zeroed(),
                "the cutoff must be above 0 in {}, and is {cutoff:?}",
                T::NAME
            );
            require!(
                choice.metric().is_minkowski(),
                "a cutoff is on the Euclidean distance, and does not go with {choice}"
            );
        }
        let is_projected =
            |&(code, _): &(Code, _)| [Code::R_PERP, Code::R_PAR, Code::MU].contains(&code);
        Ok(Axes {
            is_midpoint: is_midpoint && list.iter().any(is_projected),
            has_shells: is_r
                && (self.cutoff).is_none_or(|cutoff| list[0].1.iter().all(|&edge| edge <= cutoff)),
            list,
            cutoff: self.cutoff,
            counts_every_image: self.counts_every_image,
            radii: None,
        })
    }

    /// That of a first axis which counts this, if it can be one of several.
    fn quantity_of<T>(&self, choice: &Choice<T>) -> Result<Option<Quantity>> {
        let first = self.axes[0].1.edges()[0];
        if let Choice::Metric(metric) = choice {
            require!(
                first >= 0.0 || *metric == Metric::InnerProduct,
                "the edges are {metric} distances, which start at 0, and the first is {first}"
            );
        }
        match choice {
            Choice::Formula(formula) => Ok(Some(formula.into())),
            _ if choice.is_r() => Ok(Some(Quantity::R)),
            _ if self.axes.len() == 1 => Ok(None),
            _ => Err(Error::invalid(format!(
                "each of several axes counts a named quantity or a formula, and {choice} is neither"
            ))),
        }
    }

    /// What each axis counts.
    pub fn names<T>(&self, choice: &Choice<T>) -> Vec<String> {
        let name = |(quantity, _): &(Option<Quantity>, _)| match (quantity, choice) {
            (Some(quantity), _) => quantity.to_string(),
            (None, Choice::OnAxes(formulas)) => {
                formulas[0].as_ref().map_or("r".into(), |it| it.to_string())
            }
            (None, _) => choice.to_string(),
        };
        self.axes.iter().map(name).collect()
    }
}

impl Axes {
    /// Those of one group.
    pub fn cells(&self) -> u64 {
        self.list
            .iter()
            .map(|(_, edges)| edges.len() as u64 - 1)
            .product()
    }

    /// Those of so many groups.
    pub fn checked_cells(&self, groups: usize) -> Result<usize> {
        let cells = u128::from(self.cells()) * groups as u128;
        require!(
            cells <= MOST_CELLS as u128,
            "the histogram would have {cells} cells{}, and the limit is {MOST_CELLS}",
            match groups {
                1 => String::new(),
                _ => format!(", {} for each of {groups} pairs of kinds", self.cells()),
            }
        );
        Ok(cells as usize)
    }

    pub fn has(&self, code: Code) -> bool {
        self.list.iter().any(|&(own, _)| own == code)
    }

    /// Roughly the instructions that find a pair's cell, and count the pair.
    pub fn instructions(&self) -> u32 {
        let of_axis = |&(code, _): &(Code, _)| match code {
            Code::CHORD => 120,
            Code::R_PERP | Code::R_PAR | Code::MU if self.is_midpoint => 50,
            Code::MU => 30,
            _ => 10,
        };
        20 + self.list.iter().map(of_axis).sum::<u32>()
    }

    /// The shape, without what depends on how the job goes, and each axis's thresholds. The points `are_bounded` if no
    /// square of their differences can overflow.
    pub fn keys<T: Scalar>(&self, are_bounded: bool) -> (Shape, Vec<Thresholds<T>>) {
        let open = Shape::NONE.and_if(self.is_midpoint, Shape::MIDPOINT);
        let squared = open.and_if(true, Shape::SQUARED);
        let can_be_squared = |(code, edges): &(Code, Vec<f64>)| {
            let (least, last) = (
                edges.iter().find(|&&edge| edge > 0.0),
                edges[edges.len() - 1],
            );
            let is_below_overflow = are_bounded || 256.0 * last * last < T::HUGE_SQUARE;
            !squared.is_squared(*code)
                || (least.is_some_and(|&it| has_a_square::<T>(it)) && is_below_overflow)
        };
        let mut shape = if self.list.iter().all(can_be_squared) {
            squared
        } else {
            open
        };
        let mut all = Vec::new();
        for (axis, (code, edges)) in (0..).zip(&self.list) {
            let thresholds = all.push_mut(Thresholds::new(edges, *code, shape.is_squared(*code)));
            shape = shape.with_axis(
                axis,
                *code,
                (thresholds.estimate.spacing, thresholds.is_searched()),
            );
        }
        (shape, all)
    }

    /// A distance from which no pair is in a bin of the named quantities, or is within the cutoff. It can be infinite.
    pub fn reach<T: Scalar>(&self, thresholds: &[Thresholds<T>]) -> T {
        let end = |code: Code| {
            let ends = self
                .list
                .iter()
                .zip(thresholds)
                .filter(|((own, _), _)| *own == code);
            ends.fold(f64::INFINITY, |least, (_, it)| {
                least.min(it.end.widen().max(0.0))
            })
        };
        let mut bound = end(Code::R_PERP).hypot(end(Code::R_PAR));
        if let Some([least, greatest]) = self.radii {
            // r^2 = (R_i - R_j)^2 + R_i R_j chord^2, and along the midpoint r-par is at least R_i - R_j.
            let in_depth = if self.is_midpoint {
                end(Code::R_PAR)
            } else {
                f64::INFINITY
            };
            let rounding = directions::rounding::<T>();
            let in_depth = in_depth.min(greatest - least) + greatest * rounding;
            bound = bound.min(in_depth.hypot(greatest * (end(Code::CHORD) + rounding)));
        }
        let least = T::from_word(1).widen();
        let exact = end(Code::R).min(self.cutoff.unwrap_or(f64::INFINITY));
        T::from_f64(exact.min(MARGIN * bound + 4.0 * least).max(least))
    }

    /// The least of the axes' widest bins.
    pub fn widest_bin(&self) -> f64 {
        let widest = |(_, edges): &(Code, Vec<f64>)| {
            // All that lies below the first edge is passed over at once, too.
            let widths = edges.array_windows().map(|[low, high]| high - low);
            widths.fold(edges[0], f64::max)
        };
        self.list.iter().map(widest).fold(f64::INFINITY, f64::min)
    }
}

/// Whether a length is so far from underflow that any square near its own has kept its bits.
pub(super) fn has_a_square<T: Scalar>(length: f64) -> bool {
    length * length > 256.0 * T::TINY_SQUARE
}
