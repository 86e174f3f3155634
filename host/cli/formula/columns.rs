//! The columns that a pair formula names: where they are in the files, and how they reach the job.

use tuplewise::internal::{Parameters, split_side};
use tuplewise::reductions::Count;
use tuplewise::{Device, Float, Formula, Table};
use tuplewise_files::{FileFloat, Outline, Words, counted};

use super::words::number_words;
use crate::failure::{Failure, Result};
use crate::set::Set;

/// Whether something goes with the `i` of a pair, and whether with the `j`.
pub type Sides = [bool; 2];

/// The variables that are made from all of a pair's coordinates.
const OF_ALL_COORDINATES: [&str; 3] = ["r", "r2", "dot"];

/// A job's formula, or its several, whose columns have yet to be found.
pub struct PairFormula<'a> {
    formulas: Vec<Formula>,
    parameters: Parameters<'a>,
    /// Each column as it was typed, less its ending.
    mentions: Vec<(String, Sides)>,
    /// A quantity that the job makes from all the coordinates, though no formula may.
    pub beside: Option<String>,
}

/// A set's values of a column that the formula names.
pub struct NamedColumn<T> {
    pub values: Vec<T>,
    /// Its place, if it is one of the coordinates.
    pub coordinate: Option<usize>,
    /// As they are written, if they could be words.
    pub cells: Option<Words>,
    /// Whether the file says that they are, however much they look like numbers.
    pub is_of_words: bool,
}

impl<'a> PairFormula<'a> {
    pub fn new(text: &str, parameters: Parameters<'a>) -> Result<Self> {
        Self::several(&[text], parameters)
    }

    /// They share the parameters, and the job's attributes.
    pub fn several(texts: &[&str], mut parameters: Parameters<'a>) -> Result<Self> {
        let formulas = texts.iter().map(|text| parameters.formula(text));
        let formulas = formulas.collect::<tuplewise::Result<Vec<_>>>()?;
        let mut mentions: Vec<(String, Sides)> = Vec::new();
        let variables = formulas
            .iter()
            .flat_map(Formula::names)
            .filter(|name| !parameters.has(name));
        for (column, side) in variables.filter_map(split_side) {
            match mentions.iter_mut().find(|(name, _)| name == column) {
                Some((_, sides)) => sides[side] = true,
                None => mentions.push((column.into(), [side == 0, side == 1])),
            }
        }
        Ok(Self {
            formulas,
            parameters,
            mentions,
            beside: None,
        })
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.formulas.iter().flat_map(Formula::names)
    }

    pub fn reads_row_numbers(&self) -> bool {
        self.names().any(|name| matches!(name, "i" | "j"))
    }

    /// For each mention, whether the formula compares it with a word or another name.
    pub fn are_compared(&self) -> impl Iterator<Item = bool> {
        self.mentions.iter().map(|(name, _)| {
            let compared = self.formulas.iter().flat_map(Formula::compared);
            let mut stems = compared.filter_map(|(it, _)| split_side(it));
            stems.any(|(stem, _)| stem == name)
        })
    }

    /// For each mention, its name if a set on these sides must have it.
    fn wanted(&self, sides: Sides) -> impl Iterator<Item = Option<&str>> {
        self.mentions.iter().map(move |(name, used)| {
            ((used[0] && sides[0]) || (used[1] && sides[1])).then_some(name.as_str())
        })
    }

    /// The names that show a row to be the header. `c1` does not, as it could be a row's label.
    pub fn header_names(&self, sides: Sides) -> Vec<String> {
        let names = self.wanted(sides).flatten();
        let names = names.filter(|name| Outline::number_in(name).is_none());
        names.map(String::from).collect()
    }

    /// The file's column for each mention that is on its `sides`. Fails if the formula has an unknown name.
    pub fn locate(
        &self,
        file: &str,
        outline: &Outline,
        sides: Sides,
    ) -> Result<Vec<Option<usize>>> {
        let find = |name: &str| match outline.matching(name)[..] {
            [column] => Ok(column),
            [first, second, ..] => Err(Failure::Usage(format!(
                "{file}: columns {first} and {second} are both named {name:?}; call them c{first} \
                 and c{second} in the formula"
            ))),
            [] => Err(self.missing(name, file, outline, sides)),
        };
        let columns = self.wanted(sides).map(|name| name.map(find).transpose());
        let columns = columns.collect::<Result<_>>()?;
        self.check_names(outline, |_| true)?;
        // A parameter can seem unused until every file has had its chance to show a mistyped name.
        if sides[1] {
            self.parameters
                .check_all_taken("formula")
                .map_err(Failure::usage)?;
        }
        Ok(columns)
    }

    fn missing(&self, name: &str, file: &str, outline: &Outline, sides: Sides) -> Failure {
        let has = match (outline.shown_names(), Outline::number_in(name)) {
            (_, Some(_)) => {
                let width = counted(outline.width, "column");
                return Failure::Usage(format!(
                    "{file}: the formula names {name}, but the table has {width}, counted from c0"
                ));
            }
            (Some(names), _) => format!("{file} has the columns {names}"),
            (None, _) => format!("{file} has no header, so its columns are c0, c1 and so on"),
        };
        let is_wanted = |other: &str| self.wanted(sides).any(|wanted| wanted == Some(other));
        let is_there = |other: &str| !is_wanted(other) || !outline.matching(other).is_empty();
        Failure::Usage(match self.check_names(outline, is_there) {
            Err(error) => format!("{error}\n{has}"),
            Ok(()) => format!("no column is named {name:?}; {has}"),
        })
    }

    /// Runs it on no points, with the file's names and the mentions that pass for columns.
    fn check_names(
        &self,
        outline: &Outline,
        is_column: impl Fn(&str) -> bool,
    ) -> tuplewise::Result<()> {
        let mentions = self.mentions.iter().map(|(name, _)| name.clone());
        let mut names: Vec<String> = mentions.filter(|name| is_column(name)).collect();
        let others = Vec::from_iter(outline.identifiers().filter(|name| !names.contains(name)));
        names.extend(others);
        for formula in &self.formulas {
            let no_points = Table::<f64>::from_rows(&[], names.len().max(1))?;
            // Which columns hold words is not known yet.
            let formula = formula.clone().columns(&names).with_words_unchecked();
            Device::cpu().pairs(no_points).reduce(&formula, Count)?;
        }
        Ok(())
    }

    /// Says what `r` is made of, as a column that is named on its own is often not meant to be in it.
    pub fn note_on_coordinates<T: FileFloat>(&self, sets: &[&mut Set<T>]) -> Option<String> {
        let mut names = self.names();
        let variable = names.find(|name| OF_ALL_COORDINATES.contains(name));
        let variable = variable.or(self.beside.as_deref())?;
        let contents = &sets.first()?.contents;
        let width = contents.values.shape().1;
        let named = sets.iter().flat_map(|set| set.named.iter().flatten());
        let is_named = |place| named.clone().any(|column| column.coordinate == Some(place));
        if self.mentions.is_empty() || (0..width).all(is_named) {
            return None;
        }
        let shown = Outline::whole(width, contents.names.clone()).shown_names();
        let shown = shown.map(|names| format!(" ({names})")).unwrap_or_default();
        Some(format!(
            "{variable} is over {}{shown}",
            counted(width, "column")
        ))
    }

    /// Names the job's columns. A mention that is not one coordinate of every set becomes an attribute of each.
    pub fn bind<T: Float + FileFloat>(&self, sets: &mut [&mut Set<T>]) -> Vec<Formula> {
        if self.mentions.is_empty() {
            return self.formulas.clone();
        }
        let width = sets[0].contents.values.shape().1;
        let mentions = Vec::from_iter(self.mentions.iter().map(|(name, _)| name.as_str()));
        let formulas = number_words(&self.formulas, &mentions, sets);
        let (mut names, mut aliases) = (vec![""; width], Vec::new());
        for (mention, (name, _)) in self.mentions.iter().enumerate() {
            let columns = sets.iter().filter_map(|set| set.named[mention].as_ref());
            let places = columns.map(|column| column.coordinate);
            let common = places.reduce(|one, other| one.filter(|_| one == other));
            if let Some(place) = common.flatten() {
                aliases.push((name, place));
                continue;
            }
            names.push(name);
            for set in sets.iter_mut() {
                // Both sets need the same attributes, even one that the formula reads from only one.
                let unread = || vec![T::zeroed(); set.contents.values.shape().0];
                let column = set.named[mention].take();
                let values = column.map_or_else(unread, |column| column.values);
                set.attributes.push(values);
            }
        }
        sets.iter_mut().for_each(|set| set.named.clear());
        let named = |formula: Formula| {
            let alias =
                |formula: Formula, &(name, place): &(&String, usize)| formula.alias(name, place);
            aliases.iter().fold(formula, alias).columns(&names)
        };
        formulas.into_iter().map(named).collect()
    }
}
