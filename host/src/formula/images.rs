//! Finds the differences of coordinates in a formula, which in a periodic box go to the nearest image.
//!
//! `x_i` and `x_j` make a difference where one sum has them with opposite signs and the same factors, as in
//! `x_j - x_i`, `1 + x_i + y_i - x_j` or `k*x_i - k*x_j`. A factor that reads a coordinate makes none.

use std::collections::HashMap;
use std::mem;

use tuplewise_gpu::ops::formula::Operation;

use super::parse::{Node, Tree};

/// What stands in for a name that is part of a difference.
#[derive(Clone, Copy)]
pub(super) enum StandIn {
    /// For `i`'s coordinate on this axis: that less `j`'s.
    Difference(usize),
    /// For `j`'s.
    Zero,
}

/// A product of literals and of other expressions that read no coordinate.
struct Factor {
    literal: f64,
    /// Sorted. Each is whether it divides, and a number that equal expressions share.
    others: Vec<(bool, usize)>,
}

impl Factor {
    fn literal(literal: f64) -> Self {
        Self {
            literal,
            others: Vec::new(),
        }
    }

    fn times(mut self, factor: &Self, divides: bool) -> Self {
        self.literal *= if divides {
            factor.literal.recip()
        } else {
            factor.literal
        };
        let others = factor
            .others
            .iter()
            .map(|&(is_below, number)| (is_below != divides, number));
        self.others.extend(others);
        self.others.sort_unstable();
        self
    }

    fn cancels(&self, other: &Self) -> bool {
        let rounding = 4.0 * f64::EPSILON * self.literal.abs();
        self.others == other.others && (self.literal + other.literal).abs() <= rounding
    }
}

/// A coordinate in which a node is linear.
struct Summand {
    node: usize,
    axis: usize,
    side: usize,
    factor: Factor,
}

/// What a node is to the search.
enum Form {
    Constant(Factor),
    /// It reads a coordinate. These are its summands that are not yet part of a difference.
    Varying(Vec<Summand>),
}

impl Form {
    fn times(self, factor: &Factor, divides: bool) -> Self {
        let scaled = |summand: Summand| Summand {
            factor: summand.factor.times(factor, divides),
            ..summand
        };
        match self {
            Self::Constant(own) => Self::Constant(own.times(factor, divides)),
            Self::Varying(summands) => Self::Varying(summands.into_iter().map(scaled).collect()),
        }
    }

    fn summands(self) -> Vec<Summand> {
        match self {
            Self::Constant(_) => Vec::new(),
            Self::Varying(summands) => summands,
        }
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Expression<'a> {
    Number(u64),
    Name(&'a str),
    Word(&'a str),
    Apply(Operation, Vec<usize>),
}

/// By node. `coordinate` gives the axis and the side of a name that is a periodic coordinate.
pub(super) fn stand_ins(
    tree: &Tree,
    coordinate: impl Fn(&str) -> Option<(usize, usize)>,
) -> HashMap<usize, StandIn> {
    use Form::{Constant, Varying};
    let (mut found, mut known, minus) = (HashMap::new(), HashMap::new(), Factor::literal(-1.0));
    let (mut numbers, mut forms) = (Vec::<usize>::new(), Vec::<Form>::new());
    for (node, (kind, _)) in tree.nodes.iter().enumerate() {
        let expression = match kind {
            Node::Number(value) => Expression::Number(value.to_bits()),
            Node::Name(name) => Expression::Name(name),
            // Lowering refuses it.
            Node::LongInteger => Expression::Name(""),
            Node::Word(word) => Expression::Word(word),
            Node::Apply(operation, arguments) => Expression::Apply(
                *operation,
                arguments.iter().map(|&node| numbers[node]).collect(),
            ),
        };
        numbers.push(*known.entry(expression).or_insert(node));
        let opaque = Constant(Factor {
            literal: 1.0,
            others: vec![(false, numbers[node])],
        });
        let form = match kind {
            Node::Number(value) => Constant(Factor::literal(*value)),
            Node::LongInteger | Node::Word(_) => opaque,
            Node::Name(name) => coordinate(name).map_or(opaque, |(axis, side)| {
                let factor = Factor::literal(1.0);
                Varying(vec![Summand {
                    node,
                    axis,
                    side,
                    factor,
                }])
            }),
            Node::Apply(operation, arguments) => {
                let is_constant = arguments
                    .iter()
                    .all(|&node| matches!(forms[node], Constant(_)));
                // Only comparisons share a node, and they pass on no summands.
                let mut take = |position| match arguments.get(position) {
                    Some(&node) => mem::replace(&mut forms[node], Varying(Vec::new())),
                    None => Varying(Vec::new()),
                };
                match (operation, take(0), take(1)) {
                    (Operation::Negate, form, _) => form.times(&minus, false),
                    (Operation::Divide, form, Constant(factor)) => form.times(&factor, true),
                    (Operation::Multiply, form, Constant(factor))
                    | (Operation::Multiply, Constant(factor), form) => form.times(&factor, false),
                    _ if is_constant => opaque,
                    (Operation::Add, left, right) => matched(left, right, &mut found),
                    (Operation::Subtract, left, right) => {
                        matched(left, right.times(&minus, false), &mut found)
                    }
                    _ => Varying(Vec::new()),
                }
            }
        };
        forms.push(form);
    }
    found
}

/// A sum, less the summands of which its two parts make differences.
fn matched(left: Form, right: Form, found: &mut HashMap<usize, StandIn>) -> Form {
    let (mut left, mut right) = (left.summands(), right.summands());
    right.retain(|one| {
        let is_opposite = |other: &Summand| {
            other.axis == one.axis && other.side != one.side && other.factor.cancels(&one.factor)
        };
        let Some(place) = left.iter().rposition(is_opposite) else {
            return true;
        };
        for summand in [&left.remove(place), one] {
            let stand_ins = [StandIn::Difference(one.axis), StandIn::Zero];
            found.insert(summand.node, stand_ins[summand.side]);
        }
        false
    });
    left.extend(right);
    Form::Varying(left)
}
