//! Decides single rows on the host, in exact arithmetic.

use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::formula::{Operation, Purpose, VARIABLES};

use super::list::ExactList;
use super::nodes::Nodes;
use super::number::{MOST_BITS, Number};
use super::rewrite::is_condition;
use crate::formula::parse::{Node, Tree};
use crate::formula::{Compiled, Formula, Scope};
use crate::runtime::program::{Step, apply};
use crate::{Error, Result};

/// How a node of the condition gets its value.
pub(super) enum Rule {
    Constant(Number),
    Column(usize),
    /// Of earlier nodes. Arguments that the operation does not take repeat the first.
    Apply(Operation, [usize; 3]),
    /// In floats. Exact arithmetic asks only whether it is true.
    Rounded,
}

pub(crate) struct Referee<'a> {
    /// The nodes that a decision takes, in order. Each has a program if it is rounded.
    rules: Vec<(usize, Rule, Option<Compiled>)>,
    /// Whether a device could not decide a row.
    is_in_doubt: Compiled,
    lists: Vec<Option<ExactList<'a>>>,
    /// Columns past these are the truths of nodes.
    width: usize,
}

pub(super) fn too_long() -> Error {
    Error::invalid(format!(
        "deciding the condition exactly takes numbers of more than {MOST_BITS} bits; compare logarithms"
    ))
}

/// Whether floats take this argument as exact arithmetic has decided it.
fn is_decided(tree: &Tree, operation: Operation, arguments: &[usize], position: usize) -> bool {
    matches!(tree.nodes[arguments[position]].0, Node::Apply(inner, _) if is_condition(inner))
        || (operation, position) == (Operation::If, 0)
}

/// Marks the nodes below those that are `marked` whose floats those read.
pub(super) fn read_as_floats(tree: &Tree, mut marked: Vec<bool>) -> Vec<bool> {
    for (id, (node, _)) in tree.nodes.iter().enumerate().rev() {
        if let (true, Node::Apply(operation, arguments)) = (marked[id], node) {
            for (position, &argument) in arguments.iter().enumerate() {
                marked[argument] |= !is_decided(tree, *operation, arguments, position);
            }
        }
    }
    marked
}

impl<'a> Referee<'a> {
    pub(super) fn new<T: Scalar>(
        (formula, rules): (&Formula, Vec<Rule>),
        is_in_doubt: Compiled,
        lists: &[Option<ExactList<'a>>],
        width: usize,
    ) -> Result<Self> {
        let (mut is_needed, mut kept) = (vec![false; rules.len()], Vec::new());
        is_needed[rules.len() - 1] = true;
        for (id, rule) in rules.into_iter().enumerate().rev() {
            let mut program = None;
            match rule {
                _ if !is_needed[id] => continue,
                Rule::Apply(_, arguments) => arguments.iter().for_each(|&id| is_needed[id] = true),
                Rule::Rounded => {
                    let compiled = part_in_floats::<T>(formula, id, width)?;
                    let inputs = compiled
                        .columns
                        .iter()
                        .filter_map(|column| column.checked_sub(width));
                    inputs.for_each(|id| is_needed[id] = true);
                    program = Some(compiled);
                }
                Rule::Constant(_) | Rule::Column(_) => {}
            }
            kept.push((id, rule, program));
        }
        kept.reverse();
        Ok(Self {
            rules: kept,
            is_in_doubt,
            lists: lists.to_vec(),
            width,
        })
    }

    /// Whether a row passes, of those that a device did not rule out. For a column, `index` gives the
    /// row's place in its list, and `float` the value that the device had.
    pub fn passes<T: Scalar>(
        &self,
        index: impl Fn(usize) -> u64,
        float: impl Fn(usize) -> T,
    ) -> Result<bool> {
        if !is_true(&self.is_in_doubt, &float) {
            return Ok(true);
        }
        let root = self.rules[self.rules.len() - 1].0;
        let mut numbers = vec![Number::Special(0.0); root + 1];
        for (id, rule, program) in &self.rules {
            numbers[*id] = match rule {
                Rule::Constant(number) => number.clone(),
                Rule::Column(column) => {
                    let list = self.lists[column % self.lists.len()].as_ref();
                    list.expect("the column is exact").number(index(*column))
                }
                Rule::Apply(operation, arguments) => {
                    Number::apply(*operation, arguments.map(|id| &numbers[id]))
                        .ok_or_else(too_long)?
                }
                Rule::Rounded => {
                    let input = |column: usize| match column.checked_sub(self.width) {
                        Some(id) => T::from_u32(numbers[id].is_true().into()),
                        None => float(column),
                    };
                    is_true(program.as_ref().expect("it is rounded"), input).into()
                }
            };
        }
        Ok(numbers[root].is_true())
    }
}

/// A node as a device computes it. The truth of a node `id` that it takes as decided is column `width + id`.
fn part_in_floats<T: Scalar>(formula: &Formula, root: usize, width: usize) -> Result<Compiled> {
    let (tree, mut nodes, mut ids) = (&formula.tree, Nodes::new::<T>(), Vec::new());
    for (node, _) in &tree.nodes[..=root] {
        let node = match node {
            Node::Apply(operation, arguments) => {
                let argument = |(position, &id): (usize, &usize)| match is_decided(
                    tree, *operation, arguments, position,
                ) {
                    true => nodes.push(Node::Name(format!("#{id}"))),
                    false => ids[id],
                };
                Node::Apply(
                    *operation,
                    arguments.iter().enumerate().map(argument).collect(),
                )
            }
            leaf => leaf.clone(),
        };
        ids.push(nodes.push(node));
    }
    let mut part = nodes.formula(ids[root], formula, false);
    part.columns.resize(width, String::new());
    part.columns.extend((0..root).map(|id| format!("#{id}")));
    Compiled::new(Scope::Row(width + root), None, Some(&part))
}

/// Runs a test with the operations that every device has, and so to the same bits.
fn is_true<T: Scalar>(test: &Compiled, column: impl Fn(usize) -> T) -> bool {
    let steps = &test.programs[Purpose::TEST].0;
    // To allocate would take longer than a short test does.
    let (mut short, mut long) = ([T::zeroed(); 48], Vec::new());
    let values = short.get_mut(..steps.len()).unwrap_or_else(|| {
        long.resize(steps.len(), T::zeroed());
        &mut long
    });
    for (number, step) in steps.iter().enumerate() {
        values[number] = match *step {
            Step::Operand(slot @ ..VARIABLES) => column(test.columns[slot]),
            Step::Operand(slot) => T::from_f64(test.parameters[slot - VARIABLES]),
            Step::Constant(bits) => T::from_f64(f64::from_bits(bits)),
            Step::Apply(operation, arguments) => {
                apply(operation, arguments.map(|step| values[step]))
            }
        };
    }
    values[steps.len() - 1] != T::from_u32(0)
}
