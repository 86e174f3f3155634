//! Formulas. [`parse`] makes a tree of the text, [`names`] says what its names stand for in a job, and
//! [`lower`] turns it into the [`Program`](crate::runtime::program::Program)s that a back end runs.
//! [`derivative`] differentiates programs, [`exact`] rewrites a product's conditions, and [`words`] numbers words.

mod derivative;
mod exact;
mod gradient;
mod images;
pub(crate) mod interpret;
mod lower;
mod names;
mod parse;
pub(crate) mod partials;
mod range;
mod share;
pub(crate) mod splice;
mod steps;
#[cfg(test)]
mod tests;
mod words;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::{Error, Result};
pub(crate) use exact::{Condition, Referee};
pub use exact::{ExactList, ExactValue};
pub(crate) use lower::Compiled;
pub use names::split_side;
pub(crate) use names::{Scope, is_of_a_pair};
use parse::{Node, Tree};
pub use range::RangeTrial;
pub use words::WordList;

/// A function given as text, which runs on any device with no compiler.
///
/// A reference to one serves as the term of [`Pairs`](crate::Pairs), as the metric of
/// [`Distances`](crate::Distances), and as a test or a function of the rows of a
/// [`Product`](crate::Product). The manual's page on formulas has the language.
///
/// ```
/// use tuplewise::{Device, Formula, reductions::Sum};
///
/// let screened = Formula::new("q_i * q_j * exp(-k * r) / r")?.set("k", 0.5).columns(["x", "y", "q"]);
/// let (ions, charges) = ([[0.0, 0.0], [0.0, 2.0]], [1.0, -4.0]);
/// let energy = Device::auto().pairs(&ions).attributes(&charges).reduce(&screened, Sum)?;
/// assert!((energy + 2.0 / 1_f64.exp()).abs() < 1e-14);
/// # Ok::<(), tuplewise::Error>(())
/// ```
#[derive(Clone)]
pub struct Formula {
    tree: Arc<Tree>,
    parameters: Vec<(String, f64)>,
    /// The text of some parameters.
    typed: Vec<(String, String)>,
    columns: Vec<String>,
    /// More names of columns.
    aliases: Vec<(String, usize)>,
    /// Names such as `q_i`, each for a column on that side of a pair alone.
    variables: Vec<(String, usize)>,
    holders: words::Holders,
    /// Whether `i` and `j` have changed places.
    is_transposed: bool,
    /// The sides of a job's periodic box as they were given, and the points' width.
    sides: (Vec<f64>, usize),
    /// Whether the job has lattices in place of those, and so gives each pair its differences.
    is_displaced: bool,
}

impl Formula {
    /// Fails with [`Error::InvalidFormula`] if the text is no formula. Its names are checked when a job
    /// runs.
    pub fn new(text: &str) -> Result<Self> {
        Ok(Self {
            tree: Arc::new(Tree::parse(text)?),
            parameters: Vec::new(),
            typed: Vec::new(),
            columns: Vec::new(),
            aliases: Vec::new(),
            variables: Vec::new(),
            holders: words::Holders::default(),
            is_transposed: false,
            sides: (Vec::new(), 0),
            is_displaced: false,
        })
    }

    /// Gives a parameter a value, or a new one, which recompiles nothing. The formula need not use it.
    #[must_use]
    pub fn set(mut self, name: &str, value: f64) -> Self {
        self.parameters.retain(|(known, _)| known != name);
        self.parameters.push((name.into(), value));
        self
    }

    /// Names all the job's columns: a point's coordinates and then its attributes, or a product's lists.
    /// They can also be called `c0`, `c1`, and so on.
    #[must_use]
    pub fn columns(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.columns = names.into_iter().map(|name| name.as_ref().into()).collect();
        self
    }

    /// As [`Formula::set`], for the command. An exact comparison takes every digit of the `text`.
    #[doc(hidden)]
    #[must_use]
    pub fn set_as_typed(mut self, name: &str, text: &str) -> Self {
        self.typed.push((name.into(), text.into()));
        self.set(name, text.parse().unwrap_or(f64::NAN))
    }

    /// Gives a column one more name.
    #[doc(hidden)]
    #[must_use]
    pub fn alias(mut self, name: &str, column: usize) -> Self {
        self.aliases.push((name.into(), column));
        self
    }

    /// Makes a name that ends in `_i` or `_j` read this column, whatever its twin on the other side reads.
    #[doc(hidden)]
    #[must_use]
    pub fn variable(mut self, name: &str, column: usize) -> Self {
        self.variables.push((name.into(), column));
        self
    }

    /// The same function for a job whose two sets have changed places.
    #[doc(hidden)]
    #[must_use]
    pub fn transposed(mut self) -> Self {
        self.is_transposed = !self.is_transposed;
        self
    }

    /// The column that [`Formula::columns`] gave this name.
    #[doc(hidden)]
    pub fn column(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|known| known == name)
    }

    /// The value that a parameter was set to.
    pub(crate) fn parameter(&self, name: &str) -> Option<f64> {
        let found = self.parameters.iter().find(|(known, _)| known == name);
        found.map(|&(_, value)| value)
    }

    /// For points of this width, whose differences go to the nearest image if the job has `sides`.
    pub(crate) fn in_box(&self, sides: Option<&[f64]>, width: usize) -> Self {
        Self {
            sides: (sides.unwrap_or_default().into(), width),
            ..self.clone()
        }
    }

    /// For points of this width, whose differences go to the image that the job takes.
    pub(crate) fn in_lattice(&self, width: usize) -> Self {
        Self {
            is_displaced: true,
            ..self.in_box(None, width)
        }
    }

    /// Whether the column is a coordinate whose differences may go to an image.
    fn is_periodic(&self, column: usize) -> bool {
        self.side(column).is_some() || (self.is_displaced && column < self.sides.1)
    }

    /// `None` unless the column is a coordinate on a periodic axis.
    fn side(&self, column: usize) -> Option<f64> {
        let (sides, width) = &self.sides;
        let side = sides[column.checked_rem(sides.len())?];
        (column < *width && side.is_finite()).then_some(side)
    }

    /// The variables and parameters in it, as they are written, each once.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let mut names = Vec::new();
        for (node, _) in &self.tree.nodes {
            if let Node::Name(name) = node
                && !names.contains(&name.as_str())
            {
                names.push(name);
            }
        }
        names.into_iter()
    }
}

impl FromStr for Formula {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::new(text)
    }
}

/// Its text.
impl fmt::Display for Formula {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.tree.text)
    }
}

impl fmt::Debug for Formula {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("Formula");
        fields
            .field("text", &self.tree.text)
            .field("parameters", &self.parameters);
        fields.field("columns", &self.columns).finish()
    }
}
