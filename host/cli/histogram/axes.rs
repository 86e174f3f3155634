//! `--axis` and `--los`.

use std::path::Path;

use clap::Args;
use tuplewise::internal::{MOST_CELLS, Measure, Parameters};
use tuplewise::{Bins, Float, Formula, LineOfSight, Metric, Quantity};
use tuplewise_files::{FileFloat, Options, counted};

use super::edges;
use crate::failure::{Failure, Result, note};
use crate::formula::PairFormula;
use crate::set::Set;

const MOST_AXES: usize = 3;

#[derive(Args)]
#[group(skip)]
pub struct Axes {
    /// Count by r, r-perp, r-par, mu, theta or a formula, in the bins A:B:N, A:B:N:log or @FILE. Up to three
    /// times
    ///
    /// A:B:N is N bins from A to B, and FILE is as for --edges. r-perp and r-par are the separation across and
    /// along the line of sight, and mu is r-par over r; none has a sign. theta is the angle at the origin, in
    /// degrees.
    #[arg(long, num_args = 2, value_names = ["QUANTITY", "BINS"], allow_hyphen_values = true)]
    #[arg(conflicts_with_all = ["bins", "range", "log", "edges", "metric"])]
    axis: Vec<String>,

    /// The line of sight of r-perp, r-par and mu: the z axis, or from the origin to the middle of the pair
    /// [default: z in a box or cell, else midpoint]
    #[arg(long, value_name = "z|midpoint")]
    pub los: Option<LineOfSight>,
}

/// One `--axis`, before any file is read.
pub struct Axis<'a> {
    text: &'a str,
    /// `None` for a formula.
    pub named: Option<Quantity>,
    spacing: Spacing<'a>,
}

enum Spacing<'a> {
    Even {
        ends: [f64; 2],
        count: usize,
        is_logarithmic: bool,
    },
    File(&'a Path),
}

impl Axes {
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let bins = self.axis.iter().skip(1).step_by(2);
        bins.filter_map(|bins| bins.strip_prefix('@').map(Path::new))
    }

    /// There are none without `--axis`.
    pub fn read(&self, parameters: &Parameters) -> Result<Vec<Axis<'_>>> {
        let (given, _) = self.axis.as_chunks::<2>();
        if given.len() > MOST_AXES {
            return Err(Failure::Usage(format!(
                "--axis is given {} times, and a histogram has up to {MOST_AXES} axes",
                given.len()
            )));
        }
        let axes = given
            .iter()
            .map(|[text, bins]| Axis::new(text, bins, parameters));
        let axes = axes.collect::<Result<Vec<_>>>()?;
        if self.los.is_some() && !axes.iter().any(Axis::has_a_line_of_sight) {
            note("--los changes nothing, as no --axis is r-perp, r-par or mu");
        }
        Ok(axes)
    }
}

impl<'a> Axis<'a> {
    fn new(text: &'a str, bins: &'a str, parameters: &Parameters) -> Result<Self> {
        let (name, named) = (text.trim(), Quantity::named(text.trim()));
        let failure = |problem: &str| Failure::Usage(format!("--axis {name}: {problem}"));
        let spacing = Spacing::parse(bins).ok_or_else(|| {
            failure(&format!(
                "expected A:B:N for N bins from A to B, or A:B:N:log, or @FILE, and found {bins:?}"
            ))
        })?;
        // A formula would take `r-prep` for a difference.
        let stem = name.strip_prefix("r-").unwrap_or(name);
        if name == "pi" {
            return Err(failure(
                "pi is a number; the separation along the line of sight is r-par",
            ));
        } else if named.is_none() && parameters.is_meant_as_a_name(stem) && !parameters.has(stem) {
            return Err(failure(
                "there is no such quantity; give r, r-perp, r-par, mu, theta, or a formula such as 'abs(z_i - z_j)'",
            ));
        }
        Ok(Self {
            text,
            named,
            spacing,
        })
    }

    fn has_a_line_of_sight(&self) -> bool {
        matches!(
            self.named,
            Some(Quantity::RPerp | Quantity::RPar | Quantity::Mu)
        )
    }

    fn needs_three_coordinates(&self) -> bool {
        self.has_a_line_of_sight() || matches!(self.named, Some(Quantity::Theta))
    }

    fn bins(&self, options: &Options) -> Result<Bins> {
        let option = format!("--axis {}", self.text.trim());
        match self.spacing {
            Spacing::File(path) => edges::read(path, &format!("{option} @"), options.clone()),
            Spacing::Even {
                ends: [low, high],
                count,
                is_logarithmic,
            } => {
                let space = if is_logarithmic {
                    Bins::logarithmic
                } else {
                    Bins::linear
                };
                space(count, low..=high).map_err(Failure::of_option(&option))
            }
        }
    }
}

impl<'a> Spacing<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        if let Some(path) = text.strip_prefix('@') {
            return (!path.is_empty()).then(|| Self::File(Path::new(path)));
        }
        let parts = Vec::from_iter(text.split(':').map(str::trim));
        let ([low, high, count], rest) = parts.split_first_chunk()?;
        let is_logarithmic = matches!(rest, [word] if word.eq_ignore_ascii_case("log"));
        (is_logarithmic || rest.is_empty()).then_some(Self::Even {
            ends: [low.parse().ok()?, high.parse().ok()?],
            count: count.parse().ok()?,
            is_logarithmic,
        })
    }
}

/// What the points are read for: the axes' formulas together, if they have any.
pub fn measure<'a>(axes: &[Axis], parameters: Parameters<'a>) -> Result<Measure<PairFormula<'a>>> {
    let formulas = axes.iter().filter(|axis| axis.named.is_none());
    let texts = Vec::from_iter(formulas.map(|axis| axis.text));
    if !texts.is_empty() {
        let mut formulas = PairFormula::several(&texts, parameters)?;
        formulas.beside = axes
            .iter()
            .find_map(|axis| Some(axis.named.as_ref()?.to_string()));
        return Ok(Measure::Formula(formulas));
    }
    let unused =
        |_| Failure::usage("--set gives a formula its parameters, and no --axis is a formula");
    parameters.check_all_taken("axis").map_err(unused)?;
    Ok(Measure::Named(Metric::Euclidean))
}

/// Files are read first, so that too many cells are refused before any edge is worked out.
pub fn bins(axes: &[Axis], options: &Options) -> Result<Vec<Bins>> {
    let (mut shape, mut read) = (Vec::new(), Vec::new());
    for axis in axes {
        let (count, bins) = match axis.spacing {
            Spacing::Even { count, .. } => (count, None),
            Spacing::File(_) => axis
                .bins(options)
                .map(|bins| (bins.edges().len() - 1, Some(bins)))?,
        };
        shape.push(count);
        read.push(bins);
    }
    // One axis has a lower limit of its own.
    if let Some(excess) = excess_of_cells(&shape, 1).filter(|_| axes.len() > 1) {
        return Err(Failure::Usage(format!("--axis: {excess}; use fewer bins")));
    }
    let bins = axes
        .iter()
        .zip(read)
        .map(|(axis, bins)| bins.map_or_else(|| axis.bins(options), Ok));
    let bins = bins.collect::<Result<Vec<_>>>()?;
    for (axis, bins) in axes.iter().zip(&bins) {
        if let Some(quantity) = axis.named.as_ref().filter(|_| bins.edges()[0] < 0.0) {
            note(format_args!(
                "{quantity} has no sign, so no pair is counted below 0"
            ));
        }
    }
    Ok(bins)
}

/// Says so if these numbers of bins, for each of so many pairs of kinds, are too many.
pub fn excess_of_cells(shape: &[usize], groups: usize) -> Option<String> {
    let factors = shape.iter().map(|&count| count as u128);
    let cells = factors.fold(groups as u128, u128::saturating_mul);
    let shape = Vec::from_iter(shape.iter().map(usize::to_string)).join(" x ");
    let each = (groups > 1).then(|| format!(" for each of {groups} pairs of kinds"));
    (cells > MOST_CELLS as u128).then(|| {
        let each = each.unwrap_or_default();
        format!("{shape} bins{each} are too many cells: a histogram has up to {MOST_CELLS}")
    })
}

/// Each axis's, given the `formulas` among them once those know their columns.
pub fn quantities(axes: &[Axis], formulas: &[Formula]) -> Vec<Quantity> {
    let mut formulas = formulas.iter().map(Quantity::from);
    let quantity = |axis: &Axis| axis.named.clone().or_else(|| formulas.next());
    axes.iter().filter_map(quantity).collect()
}

/// Catalogues of the sky seldom have the x, y and z that the named quantities need.
pub fn check_coordinates<T: Float + FileFloat>(axes: &[Axis], set: &Set<T>) -> Result<()> {
    const FROM_THE_SKY: &str = "RA and Dec must become x = d cos(dec) cos(ra), y = d cos(dec) sin(ra) and \
                                z = d sin(dec), where d is the distance, or 1 for theta alone";
    let Some(axis) = axes.iter().find(|axis| axis.needs_three_coordinates()) else {
        return Ok(());
    };
    let (name, quantity, width) = (&set.name, axis.text.trim(), set.width());
    let mut names = set.contents.names.iter().flat_map(|names| names.iter());
    let has_ra = names.any(|name| name.eq_ignore_ascii_case(b"ra"));
    if width != 3 {
        let remedy = if width == 2 || has_ra {
            FROM_THE_SKY
        } else {
            "--columns chooses them"
        };
        return Err(Failure::Job(format!(
            "{name}: {quantity} needs the coordinates x, y, z, and the points have {}; {remedy}",
            counted(width, "coordinate")
        )));
    } else if has_ra {
        note(format_args!(
            "{name}: {quantity} takes the coordinates as x, y, z; {FROM_THE_SKY}"
        ));
    }
    Ok(())
}
