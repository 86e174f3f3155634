//! Conditions on a product's rows that have the answer of exact arithmetic.
//!
//! A comparison is exact if both sides are rational functions of integers and decimals. [`rewrite`] turns
//! the condition into other formulas, which any back end runs as it would a user's:
//!
//! - [`scaled`] computes in integers, where the lists' ranges prove that no float is rounded.
//! - [`bounded`] otherwise computes in floats with a bound on the error. The rows that the bound leaves in
//!   doubt are the near ties, which the [`referee`] decides on the host with fractions of any length.

mod bounded;
mod list;
mod nodes;
mod number;
mod referee;
mod rewrite;
mod scaled;

use std::sync::Arc;

use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::formula::Operation::Not;

use super::names::Meaning;
use super::parse::{LONG_INTEGER, Node, Tree};
use super::{Compiled, Formula, Scope};
use crate::Result;
pub use list::{ExactList, ExactValue};
use nodes::Nodes;
pub(crate) use referee::Referee;
use referee::{Rule, read_as_floats};
use rewrite::{Rewritten, rewrite};

pub(crate) struct Condition<'a> {
    /// True for the rows that are sure to pass. Without near ties, no others do.
    pub sure: Formula,
    pub ties: Option<NearTies<'a>>,
    /// The columns whose rounded values it reads, outside exact comparisons.
    pub rounded_columns: Vec<usize>,
}

pub(crate) struct NearTies<'a> {
    /// True for the rows that a device cannot decide.
    pub doubtful: Formula,
    /// True for those, and for the rows that are sure to pass.
    pub possible: Formula,
    /// False if only near ties can pass, as with an equation.
    pub has_sure_rows: bool,
    pub referee: Referee<'a>,
}

impl<'a> Condition<'a> {
    /// For a job in `T` with `width` columns, which repeat the `lists`, and perhaps with a `value`.
    pub fn new<T: Scalar>(
        test: &Formula,
        value: Option<&Formula>,
        lists: &[Option<ExactList<'a>>],
        width: usize,
    ) -> Result<Self> {
        let scope = Scope::Row(width);
        let compiles = |test: &Formula| Compiled::new(scope, value, Some(test));
        // Mistakes and limits are those of the formula as it was written.
        compiles(&without_long_integers(test))?;
        let test = &test.without_words(scope)?;
        let Rewritten {
            mut nodes,
            outcome,
            rules,
        } = rewrite(test, scope, lists, Nodes::new::<T>())?;
        let rounded_columns = rounded_columns(test, scope, &rules)?;

        let roots = match nodes.verdicts(outcome) {
            None => vec![outcome],
            Some([is_true, is_false]) => {
                let is_certain = nodes.or(is_true, is_false);
                vec![
                    is_true,
                    nodes.apply(Not, &[is_certain]),
                    nodes.apply(Not, &[is_false]),
                ]
            }
        };
        let has_parameters = test
            .names()
            .any(|name| matches!(scope.meaning(test, name), Ok(Meaning::Parameter(_))));
        // New formulas can pass a job's limits. As a last resort, every row is in doubt.
        let (never, always) = (nodes.literal(0.0), nodes.literal(1.0));
        let choices = [
            (&roots[..], has_parameters),
            (&roots, false),
            (&[never, always, always], false),
        ];
        let within_limits = |(roots, as_parameters): (&[usize], bool)| {
            let formulas = Vec::from_iter(
                roots
                    .iter()
                    .map(|&root| nodes.formula(root, test, as_parameters)),
            );
            let fits = formulas.iter().all(|formula| compiles(formula).is_ok());
            fits.then_some((formulas, !nodes.is_never_true(roots[0])))
        };
        let (formulas, has_sure_rows) = choices
            .into_iter()
            .find_map(within_limits)
            .expect("the value has compiled");
        let ties = match &formulas[1..] {
            [doubtful, possible] => {
                let is_in_doubt = Compiled::new(scope, None, Some(doubtful))?;
                Some(NearTies {
                    doubtful: doubtful.clone(),
                    possible: possible.clone(),
                    has_sure_rows,
                    referee: Referee::new::<T>((test, rules), is_in_doubt, lists, width)?,
                })
            }
            _ => None,
        };
        Ok(Self {
            sure: formulas[0].clone(),
            ties,
            rounded_columns,
        })
    }
}

fn without_long_integers(formula: &Formula) -> Formula {
    let (text, mut nodes) = (formula.tree.text.clone(), formula.tree.nodes.clone());
    for (node, _) in &mut nodes {
        if let Node::LongInteger = node {
            *node = Node::Number(1.0);
        }
    }
    let tree = Arc::new(Tree { text, nodes });
    Formula {
        tree,
        ..formula.clone()
    }
}

/// Fails if floats would need an integer that `f64` cannot hold.
fn rounded_columns(formula: &Formula, scope: Scope, rules: &[Rule]) -> Result<Vec<usize>> {
    let (tree, mut columns) = (&formula.tree, Vec::new());
    let is_rounded = rules.iter().map(|rule| matches!(rule, Rule::Rounded));
    for ((node, place), is_read) in tree
        .nodes
        .iter()
        .zip(read_as_floats(tree, is_rounded.collect()))
    {
        match node {
            Node::LongInteger if is_read => return Err(tree.mistake(*place, LONG_INTEGER.into())),
            Node::Name(name) if is_read => {
                if let Ok(Meaning::Column(column, _)) = scope.meaning(formula, name) {
                    columns.push(column);
                }
            }
            _ => {}
        }
    }
    Ok(columns)
}
