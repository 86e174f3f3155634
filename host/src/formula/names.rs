//! What a formula's names stand for in a job.

use std::f64::consts::PI;

use tuplewise_gpu::ops::formula::PairVariables;

use super::Formula;
use crate::base::error::require;

/// A suggestion looks at no more of a job's columns than this.
const MOST_COLUMNS_TO_SUGGEST: usize = 4096;

const OF_A_PAIR: [(&str, usize); 5] = [
    ("r", PairVariables::DISTANCE),
    ("r2", PairVariables::SQUARED_DISTANCE),
    ("dot", PairVariables::DOT),
    ("i", PairVariables::I),
    ("j", PairVariables::J),
];

/// What a formula is a function of, with its number of columns.
#[derive(Clone, Copy)]
pub(crate) enum Scope {
    Pair(usize),
    Row(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meaning {
    Constant(f64),
    Parameter(f64),
    /// One of the [`PairVariables`].
    OfPair(usize),
    /// A column, and for a pair 0 or 1 for whose it is.
    Column(usize, usize),
}

impl Scope {
    /// Too few names would make a formula read the wrong columns in silence.
    pub(super) fn check_columns(self, formula: &Formula) -> crate::Result<()> {
        let (names, width) = (formula.columns.len(), self.width());
        let of_what = match self {
            Self::Pair(_) => "coordinates and attributes",
            Self::Row(_) => "lists",
        };
        require!(
            names == 0 || names == width,
            "the formula has names for {names} columns, and the job has {width} {of_what}"
        );
        Ok(())
    }

    /// Or else what is wrong with the name.
    pub(super) fn meaning(self, formula: &Formula, name: &str) -> Result<Meaning, String> {
        let mut parameters = formula.parameters.iter();
        let parameter = parameters.find(|(known, _)| known == name);
        let variable = self.variable(formula, name, parameter.is_none())?;
        match (variable, parameter) {
            (Some(_), Some(_)) => Err(format!(
                "`{name}` is a variable here, so it cannot also be set"
            )),
            (Some(variable), None) => Ok(variable),
            (None, Some(&(_, value))) => Ok(Meaning::Parameter(value)),
            (None, None) if name.eq_ignore_ascii_case("pi") => Ok(Meaning::Constant(PI)),
            (None, None) => Err(format!(
                "`{name}` is no variable, and no parameter that was set; the nearest name is `{}`{}",
                nearest(name, self.known_names(formula)),
                // A shell takes away quotes that are not themselves in quotes.
                match split_side(name).is_none() && formula.compared().any(|it| it == (name, None))
                {
                    true => format!(", and a word needs quotes, as in \"{name}\""),
                    false => String::new(),
                }
            )),
        }
    }

    fn variable(
        self,
        formula: &Formula,
        name: &str,
        in_any_case: bool,
    ) -> Result<Option<Meaning>, String> {
        if let Self::Row(_) = self {
            let column = self.column(formula, name, in_any_case)?;
            return Ok(column.map(|column| Meaning::Column(column, 0)));
        }
        let Some((stem, side)) = split_side(name) else {
            let name = match name {
                "i" if formula.is_transposed => "j",
                "j" if formula.is_transposed => "i",
                name => name,
            };
            let found = OF_A_PAIR.iter().find(|(known, _)| *known == name);
            return Ok(found.map(|&(_, variable)| Meaning::OfPair(variable)));
        };
        let mut variables = formula.variables.iter();
        let column = match variables.find(|(known, column)| known == name && *column < self.width())
        {
            Some(&(_, column)) => Some(column),
            None => self.column(formula, stem, in_any_case)?,
        };
        let side = side ^ usize::from(formula.is_transposed);
        Ok(column.map(|column| Meaning::Column(column, side)))
    }

    fn column(
        self,
        formula: &Formula,
        name: &str,
        in_any_case: bool,
    ) -> Result<Option<usize>, String> {
        let named = |is_it: &dyn Fn(&str) -> bool| {
            let mut found =
                (0..formula.columns.len()).filter(|&column| is_it(&formula.columns[column]));
            match (found.next(), found.next()) {
                (Some(first), Some(second)) => Err(format!(
                    "columns {first} and {second} are both named `{name}`"
                )),
                (only, _) => Ok(only),
            }
        };
        let lower = name.to_lowercase();
        let mut aliases = formula.aliases.iter();
        let alias = aliases.find(|(known, column)| known == name && *column < self.width());
        let mut column = named(&|known| known == name)?.or(alias.map(|&(_, column)| column));
        if column.is_none() && in_any_case {
            column = named(&|known| known.to_lowercase() == lower)?;
        }
        let numbered = || {
            name.strip_prefix('c')?
                .parse()
                .ok()
                .filter(|&column| column < self.width())
        };
        Ok(column.or_else(numbered))
    }

    fn known_names(self, formula: &Formula) -> impl Iterator<Item = String> {
        let (variables, endings): (&[_], &[_]) = match self {
            Self::Pair(_) => (&OF_A_PAIR, &["_i", "_j"]),
            Self::Row(_) => (&[], &[""]),
        };
        let columns = (0..self.width().min(MOST_COLUMNS_TO_SUGGEST)).flat_map(move |column| {
            let name = formula.columns.get(column).cloned();
            let name = name.unwrap_or_else(|| format!("c{column}"));
            endings.iter().map(move |ending| format!("{name}{ending}"))
        });
        let parameters = formula.parameters.iter().map(|(name, _)| name.clone());
        let variables = variables.iter().map(|&(name, _)| name.to_owned());
        parameters
            .chain(variables)
            .chain(formula.variables.iter().map(|(name, _)| name.clone()))
            .chain(columns)
            .chain(["pi".into()])
    }

    fn width(self) -> usize {
        let (Self::Pair(width) | Self::Row(width)) = self;
        width
    }
}

/// The column and the side of a name such as `q_i`.
pub fn split_side(name: &str) -> Option<(&str, usize)> {
    let mut endings = ["_i", "_j"].into_iter().enumerate();
    let split = endings.find_map(|(side, ending)| Some((name.strip_suffix(ending)?, side)));
    split.filter(|(column, _)| !column.is_empty())
}

/// Whether a pair's formula knows the name, or would take it for a column.
pub(crate) fn is_of_a_pair(name: &str) -> bool {
    OF_A_PAIR.iter().any(|(known, _)| *known == name) || name == "pi" || split_side(name).is_some()
}

/// The first of the `known` names that is most like `name`.
pub(super) fn nearest(name: &str, known: impl IntoIterator<Item = String>) -> String {
    let name = name.to_lowercase();
    let unlikeness =
        |known: &String| (1e6 * (1.0 - strsim::jaro_winkler(&known.to_lowercase(), &name))) as u32;
    known.into_iter().min_by_key(unlikeness).unwrap_or_default()
}
