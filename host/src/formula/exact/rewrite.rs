//! Goes through a condition's nodes, and gives each the best form that it can have on a device.

use std::collections::HashMap;

use tuplewise_gpu::ops::formula::Operation;
use tuplewise_gpu::ops::formula::Operation::*;

use super::bounded::Bounded;
use super::list::ExactList;
use super::nodes::{Id, Nodes};
use super::number::Number;
use super::referee::{Rule, too_long};
use super::scaled::{Scale, Scaled, Whole};
use crate::Result;
use crate::formula::names::Meaning;
use crate::formula::parse::{Node, QUOTES};
use crate::formula::{Formula, Scope};

pub(super) struct Rewritten {
    pub nodes: Nodes,
    /// The condition, which is exact where no comparison is in doubt.
    pub outcome: Id,
    /// For each of the old nodes.
    pub rules: Vec<Rule>,
}

/// What an old node becomes.
#[derive(Clone)]
struct Value {
    /// In floats, as it was written, but for the conditions in it.
    rounded: Id,
    exact: Option<Exact>,
}

#[derive(Clone)]
struct Exact {
    constant: Option<Number>,
    scaled: Option<Scaled>,
    bounded: Bounded,
}

struct Rewriter {
    nodes: Nodes,
    /// Of the node at hand.
    is_in_a_divisor: bool,
}

fn is_comparison(operation: Operation) -> bool {
    matches!(operation, Less | AtMost | Equal | Unequal)
}

pub(super) fn is_condition(operation: Operation) -> bool {
    is_comparison(operation) || matches!(operation, And | Or | Not | Near | Within)
}

/// The formula has compiled, so its names are known. Column k has `lists[k % lists.len()]`.
pub(super) fn rewrite(
    formula: &Formula,
    scope: Scope,
    lists: &[Option<ExactList>],
    nodes: Nodes,
) -> Result<Rewritten> {
    let tree = &formula.tree;
    let divisors = tree.marked(false, |operation, _, position| {
        matches!((operation, position), (Divide, 1) | (Power, 0))
    });
    let mut rewriter = Rewriter {
        nodes,
        is_in_a_divisor: false,
    };
    let (mut values, mut rules) = (Vec::<Value>::new(), Vec::new());
    let mut columns = HashMap::<usize, Value>::new();
    for ((node, place), is_in_a_divisor) in tree.nodes.iter().zip(divisors) {
        rewriter.is_in_a_divisor = is_in_a_divisor;
        let (value, rule) = match node {
            // The code of a word.
            Node::Number(code) if tree.text[*place..].starts_with(QUOTES) => {
                (rewriter.leaf(node, Number::of_float(*code)), Rule::Rounded)
            }
            Node::Word(_) => unreachable!("words have become numbers"),
            Node::Number(_) | Node::LongInteger => {
                let number = Number::parse(number_at_start(&tree.text[*place..]));
                (rewriter.leaf(node, number), Rule::Rounded)
            }
            Node::Name(name) => match scope.meaning(formula, name) {
                Ok(Meaning::Column(column, _)) => {
                    let list = lists[column % lists.len()].as_ref();
                    let value = columns
                        .entry(column)
                        .or_insert_with(|| rewriter.column(node, list));
                    (
                        value.clone(),
                        list.map_or(Rule::Rounded, |_| Rule::Column(column)),
                    )
                }
                Ok(Meaning::Parameter(value)) => {
                    let mut typed = formula.typed.iter();
                    let typed =
                        typed.rfind(|(known, text)| known == name && text.parse() == Ok(value));
                    let number = typed
                        .map_or_else(|| Number::of_float(value), |(_, text)| Number::parse(text));
                    (rewriter.leaf(node, number), Rule::Rounded)
                }
                _ => (rewriter.leaf(node, None), Rule::Rounded),
            },
            Node::Apply(operation, ids) => {
                let arguments = Vec::from_iter(ids.iter().map(|&id| &values[id]));
                let (value, is_exact) = rewriter.apply(*operation, &arguments)?;
                let ids = [0, 1, 2].map(|position| *ids.get(position).unwrap_or(&ids[0]));
                (
                    value,
                    if is_exact {
                        Rule::Apply(*operation, ids)
                    } else {
                        Rule::Rounded
                    },
                )
            }
        };
        let constant = value
            .exact
            .as_ref()
            .and_then(|exact| exact.constant.clone());
        rules.push(constant.map_or(rule, Rule::Constant));
        values.push(value);
    }
    Ok(Rewritten {
        outcome: rewriter.truth(values.last().expect("a tree has a root")),
        nodes: rewriter.nodes,
        rules,
    })
}

/// The grammar has found one there, and lets no letter follow it.
fn number_at_start(text: &str) -> &str {
    let mut before = ' ';
    let is_past_it = |sign: char| {
        let is_of_exponent = "eE".contains(std::mem::replace(&mut before, sign));
        !(sign.is_ascii_digit() || ".eE".contains(sign) || is_of_exponent)
    };
    &text[..text.find(is_past_it).unwrap_or(text.len())]
}

impl Rewriter {
    fn leaf(&mut self, node: &Node, number: Option<Number>) -> Value {
        Value {
            rounded: self.nodes.push(node.clone()),
            exact: number.map(|number| self.constant(number)),
        }
    }

    fn constant(&mut self, number: Number) -> Exact {
        Exact {
            scaled: Scaled::of_constant(&mut self.nodes, &number),
            bounded: Bounded::of_constant(&mut self.nodes, &number),
            constant: Some(number),
        }
    }

    fn column(&mut self, node: &Node, list: Option<&ExactList>) -> Value {
        let rounded = self.nodes.push(node.clone());
        let exact = list.map(|list| Exact {
            constant: None,
            scaled: Scaled::of_list(&mut self.nodes, rounded, list.extent),
            bounded: Bounded::of_list(&mut self.nodes, rounded, list.extent),
        });
        Value { rounded, exact }
    }

    /// Also says whether the operation is done exactly. A condition is exactly 0 or 1 either way.
    fn apply(&mut self, operation: Operation, arguments: &[&Value]) -> Result<(Value, bool)> {
        let truths = match operation {
            And | Or | Not => arguments.len(),
            _ => usize::from(operation == If),
        };
        let mut ids = Vec::from_iter(arguments[..truths].iter().map(|value| self.truth(value)));
        ids.extend(arguments[truths..].iter().map(|value| value.rounded));
        let rounded = self.nodes.apply(operation, &ids);

        let numbers: Option<Vec<&Exact>> = arguments[truths..]
            .iter()
            .map(|value| value.exact.as_ref())
            .collect();
        let exponent = match (operation, &numbers) {
            (Power, Some(numbers)) => numbers[1]
                .scaled
                .and_then(|scaled| scaled.whole(&mut self.nodes)),
            _ => None,
        };
        let is_rational = truths > 0
            || exponent.is_some()
            || is_comparison(operation)
            || matches!(operation, Floor | Ceil | Round)
            || matches!(
                operation,
                Add | Subtract | Multiply | Divide | Modulo | Negate | Abs | Min | Max
            );
        let Some(numbers) = numbers.filter(|_| is_rational) else {
            let exact = is_condition(operation).then(|| self.condition(rounded));
            return Ok((Value { rounded, exact }, false));
        };

        let constants = [0, 1, 2].map(|position| {
            let argument = arguments.get(position).unwrap_or(&arguments[0]);
            argument.exact.as_ref()?.constant.as_ref()
        });
        let (rounded, exact) = match (constants, &numbers[..], exponent) {
            ([Some(a), Some(b), Some(c)], ..) => {
                let number = Number::apply(operation, [a, b, c]).ok_or_else(too_long)?;
                let rounded = match is_condition(operation) {
                    true => self.nodes.constant(number.is_true().into()),
                    false => rounded,
                };
                (rounded, self.constant(number))
            }
            (_, [], _) => (rounded, self.condition(rounded)),
            (_, &[base, _], Some(exponent)) => (rounded, self.power(base, exponent)),
            (_, &[a, b], _) if is_comparison(operation) => {
                let outcome = self.compare(operation, [a, b]);
                (outcome, self.condition(outcome))
            }
            (_, &[a, b], _) if operation == If => {
                let scaled = (a.scaled.zip(b.scaled))
                    .and_then(|sides| Scaled::choose(&mut self.nodes, ids[0], sides.into()));
                let bounded = Bounded::choose(&mut self.nodes, ids[0], [a.bounded, b.bounded]);
                (rounded, self.varying(scaled, bounded))
            }
            _ => (
                rounded,
                self.arithmetic(operation, [numbers[0], numbers[numbers.len() - 1]]),
            ),
        };
        let exact = Some(exact);
        Ok((Value { rounded, exact }, true))
    }

    fn varying(&mut self, scaled: Option<Scaled>, bounded: Bounded) -> Exact {
        Exact {
            constant: None,
            scaled,
            bounded: scaled.map_or(bounded, |scaled| bounded.or_from(&mut self.nodes, scaled)),
        }
    }

    fn condition(&mut self, node: Id) -> Exact {
        let whole = Whole {
            node,
            low: 0.0,
            high: 1.0,
        };
        Exact {
            constant: None,
            scaled: Scaled::new(&mut self.nodes, whole, Scale::ONE),
            bounded: Bounded::of_whole(&mut self.nodes, whole),
        }
    }

    fn arithmetic(&mut self, operation: Operation, [a, b]: [&Exact; 2]) -> Exact {
        let scaled = (a.scaled.zip(b.scaled)).and_then(|sides| {
            Scaled::apply(
                &mut self.nodes,
                operation,
                sides.into(),
                self.is_in_a_divisor,
            )
        });
        let bounded = Bounded::apply(&mut self.nodes, operation, [a.bounded, b.bounded]);
        self.varying(scaled, bounded)
    }

    fn power(&mut self, base: &Exact, exponent: Whole) -> Exact {
        let Some(exponent) = self.nodes.value(exponent.node) else {
            let scaled = base
                .scaled
                .and_then(|base| base.power(&mut self.nodes, exponent));
            let bounded = base.bounded.power(&mut self.nodes, exponent);
            return self.varying(scaled, bounded);
        };
        let one = self.constant(true.into());
        let (mut factor, mut bits, mut result) = (base.clone(), exponent.abs() as u64, None);
        while bits > 0 {
            if bits % 2 == 1 {
                result = Some(match result {
                    Some(result) => self.arithmetic(Multiply, [&result, &factor]),
                    None => factor.clone(),
                });
            }
            (factor, bits) = (self.arithmetic(Multiply, [&factor, &factor]), bits / 2);
        }
        match result {
            Some(result) if exponent < 0.0 => self.arithmetic(Divide, [&one, &result]),
            result => result.unwrap_or(one),
        }
    }

    fn compare(&mut self, operation: Operation, [a, b]: [&Exact; 2]) -> Id {
        let nodes = &mut self.nodes;
        let mut with_constant =
            |a: &Exact, b: &Exact| a.scaled?.comparable_with(nodes, b.constant.as_ref()?);
        let sides = with_constant(a, b)
            .or_else(|| with_constant(b, a).map(|[b, a]| [a, b]))
            .or_else(|| Scaled::comparable(nodes, [a.scaled?, b.scaled?]));
        if let Some(sides) = sides {
            return self.nodes.apply(operation, &sides);
        }
        Bounded::compare(&mut self.nodes, operation, [a.bounded, b.bounded])
    }

    /// A node that is zero just where the value is.
    fn truth(&mut self, value: &Value) -> Id {
        let Some(exact) = &value.exact else {
            return value.rounded;
        };
        match exact.scaled {
            Some(scaled) if scaled.bottom.is_one(&self.nodes) => scaled.top.node,
            _ => {
                let zero = self.constant(false.into());
                self.compare(Unequal, [exact, &zero])
            }
        }
    }
}
