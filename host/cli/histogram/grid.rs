//! Two axes for a person at a terminal: a shaded grid, with the first axis down it and the second across.

use tuplewise_files::{Cell, Value};

use super::bars::shown;
use super::kinds::Spelling;
use super::table::{Counts, on_one_line};

/// More groups than this are added up, as their grids would fill many screens.
const MOST_GRIDS: usize = 10;
const MOST_ROWS: usize = 50;
/// The grid has this many characters even if its lines must wrap.
const LEAST_ROOM: usize = 10;
const WIDEST_CELL: usize = 6;
const SHADES: [&str; 4] = ["░", "▒", "▓", "█"];
const ZERO: &str = "·";
const NEGATIVE: &str = "-";

pub fn lines(counts: &Counts, line_width: usize) -> Vec<String> {
    let found = &counts.found;
    let (what, value): (_, &dyn Fn(usize) -> f64) = match &found.weights {
        Some(weights) => ("weight", &|cell| weights[cell]),
        None => ("count", &|cell| found.counts[cell] as f64),
    };
    let grid = Grid::new([&found.axes[0], &found.axes[1]], line_width);
    let [down, across] = [0, 1].map(|axis| on_one_line(&counts.quantities[axis]));
    let mut caption = format!("{what} by {down} (down) and {across} (across)");
    for (merged, part) in grid.merged.into_iter().zip(["row", "column"]) {
        if merged > 1 {
            caption += &format!("; a {part} adds up {merged} bins");
        }
    }
    let groups = found.groups.len();
    if groups > MOST_GRIDS {
        caption += &format!("; all {groups} pairs of kinds are added up");
    }
    if groups > MOST_GRIDS || grid.merged != [1, 1] {
        caption += "; a pipe or -o gets every cell";
    }

    let mut lines = wrapped(caption.split(' ').map(String::from), " ", line_width);
    let Some(kinds) = counts.groups.filter(|_| groups <= MOST_GRIDS) else {
        lines.extend(grid.draw((0..found.counts.len()).map(value)));
        return lines;
    };
    let [kinds, others] = [0, 1].map(|side| kinds.spelled(side, Spelling::Text));
    let cells = found.counts.len() / groups;
    for (group, &[a, b]) in found.groups.iter().enumerate() {
        let title = format!(
            "{} with {}",
            shown(kinds[a as usize]),
            shown(others[b as usize])
        );
        lines.extend([String::new(), title]);
        lines.extend(grid.draw((group * cells..(group + 1) * cells).map(value)));
    }
    lines
}

/// How the bins fit the terminal.
struct Grid {
    /// The bins of each axis, and how many of them a row and a column add up.
    bins: [usize; 2],
    merged: [usize; 2],
    /// Each row's edges, aligned.
    margins: Vec<String>,
    /// The edges of the columns.
    ticks: Vec<String>,
    cell_width: usize,
    line_width: usize,
}

impl Grid {
    fn new(axes: [&[f64]; 2], line_width: usize) -> Self {
        let bins = axes.map(|edges| edges.len() - 1);
        let label = |axis: usize, edge: usize| shown(Cell::Double(axes[axis][edge]));
        let labels = |axis: usize, merged: usize| {
            let edges = (0..bins[axis]).step_by(merged).chain([bins[axis]]);
            Vec::from_iter(edges.map(|edge| label(axis, edge)))
        };
        let rows_merged = bins[0].div_ceil(MOST_ROWS);
        let edges = labels(0, rows_merged);
        let width = edges.iter().map(String::len).max().unwrap_or(0);
        let margin = |[low, high]: &[String; 2]| format!("{low:>width$} to {high:>width$} ");
        let margins = Vec::from_iter(edges.array_windows().map(margin));

        // The last edge's label starts where the grid ends.
        let taken = margins[0].len() + 1 + label(1, bins[1]).len();
        let room = line_width.saturating_sub(taken).max(LEAST_ROOM);
        let columns_merged = bins[1].div_ceil(room);
        Self {
            bins,
            merged: [rows_merged, columns_merged],
            margins,
            ticks: labels(1, columns_merged),
            cell_width: (room / bins[1].div_ceil(columns_merged)).min(WIDEST_CELL),
            line_width,
        }
    }

    /// The `values` are those of the cells of one group, or of several in turn.
    fn draw(&self, values: impl Iterator<Item = f64>) -> Vec<String> {
        let ([down, across], columns) = (self.bins, self.ticks.len() - 1);
        let mut sums = vec![0.0; self.margins.len() * columns];
        for (cell, value) in values.enumerate() {
            let (row, column) = (cell / across % down, cell % across);
            sums[row / self.merged[0] * columns + column / self.merged[1]] += value;
        }
        let scale = Scale::of(&sums);
        let row = |(margin, sums): (&String, &[f64])| {
            let cells = sums
                .iter()
                .map(|&sum| scale.shade(sum).repeat(self.cell_width));
            format!("{margin}│{}", String::from_iter(cells))
        };
        let mut lines = Vec::from_iter(self.margins.iter().zip(sums.chunks(columns)).map(row));
        lines.extend(self.lower_axis());
        lines.extend(wrapped(scale.legend(&sums), "   ", self.line_width));
        lines
    }

    /// A rule with ticks, and their labels: the first, the last, and as many at one step as fit between.
    fn lower_axis(&self) -> [String; 2] {
        let columns = self.ticks.len() - 1;
        let longest = self.ticks.iter().map(String::len).max().unwrap_or(0);
        let step = (longest + 2).div_ceil(self.cell_width);
        let inner = (step..=columns.saturating_sub(step)).step_by(step);
        let (mut rule, mut labels) = (vec!['─'; columns * self.cell_width + 1], String::new());
        for tick in [0].into_iter().chain(inner).chain([columns]) {
            let place = tick * self.cell_width;
            rule[place] = '┬';
            labels = format!("{labels:place$}{} ", self.ticks[tick]);
        }
        let indent = " ".repeat(self.margins[0].len());
        [
            format!("{indent}└{}", String::from_iter(rule)),
            format!("{indent} {}", labels.trim_end()),
        ]
    }
}

/// The largest value of each shade, rising.
struct Scale(Vec<(f64, &'static str)>);

impl Scale {
    /// In equal ratios if the values span decades, as counts in logarithmic bins do, and else in equal steps.
    fn of(values: &[f64]) -> Self {
        let positive = values
            .iter()
            .copied()
            .filter(|value| *value > 0.0 && value.is_finite());
        let least = positive.clone().fold(f64::INFINITY, f64::min);
        let most = positive.clone().fold(0.0, f64::max);
        let are_whole = positive.clone().all(|value| value.fract() == 0.0);
        let bound = |shade: usize| {
            let share = (shade + 1) as f64 / SHADES.len() as f64;
            let bound = match most > 1e3 * least {
                true => most.powf(share) * least.powf(1.0 - share),
                false => most * share,
            };
            let bound = if are_whole { bound.floor() } else { bound };
            // The legend then tells the bounds exactly.
            let rounded = format!("{bound:.2e}").parse().unwrap_or(bound);
            if share < 1.0 { rounded } else { most }
        };
        let mut bounds = Vec::from_iter((0..SHADES.len()).map(bound).zip(SHADES));
        bounds.retain(|&(bound, _)| bound > 0.0);
        bounds.dedup_by_key(|(bound, _)| *bound);
        Self(bounds)
    }

    fn shade(&self, value: f64) -> &'static str {
        match self.0.iter().find(|(bound, _)| value <= *bound) {
            _ if value == 0.0 => ZERO,
            _ if value < 0.0 => NEGATIVE,
            Some((_, shade)) => shade,
            None => SHADES[SHADES.len() - 1],
        }
    }

    fn legend(&self, values: &[f64]) -> impl Iterator<Item = String> {
        let least = values.iter().copied().fold(0.0, f64::min);
        let negative = (least < 0.0).then(|| format!("{NEGATIVE} down to {}", number(least)));
        let shades = self
            .0
            .iter()
            .map(|&(bound, shade)| format!("{shade} up to {}", number(bound)));
        negative
            .into_iter()
            .chain([format!("{ZERO} 0")])
            .chain(shades)
    }
}

/// A count keeps all its digits.
fn number(value: f64) -> String {
    match value.fract() == 0.0 {
        true => value.to_text(),
        false => shown(Cell::Double(value)),
    }
}

/// As many items on a line as fit.
fn wrapped(items: impl Iterator<Item = String>, gap: &str, line_width: usize) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for item in items {
        let fits =
            |line: &String| line.chars().count() + gap.len() + item.chars().count() <= line_width;
        match lines.last_mut() {
            Some(line) if fits(line) => line.extend([gap, &item]),
            _ => lines.push(item),
        }
    }
    lines
}
