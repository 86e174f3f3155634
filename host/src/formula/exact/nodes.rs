//! Builds new formulas from the parts of an old one.

use std::collections::HashMap;
use std::sync::Arc;

use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::formula::Operation;
use tuplewise_gpu::ops::formula::Operation::{And, Not, Or};

use crate::formula::Formula;
use crate::formula::parse::{Node, Tree};

/// A node's number.
pub(super) type Id = usize;

pub(super) struct Nodes {
    /// Each with whether it is a [constant](Nodes::constant).
    list: Vec<(Node, bool)>,
    /// The comparisons that can be in doubt: for each, where it is sure to be true, and false.
    comparisons: HashMap<Id, [Id; 2]>,
    /// The job's type holds every integer below this. A rounding errs by at most its inverse.
    pub integers: f64,
    /// Between these magnitudes, a value and its rounding error neither underflow nor overflow.
    pub safe: (f64, f64),
}

impl Nodes {
    pub fn new<T: Scalar>() -> Self {
        let digits = T::MANTISSA_BITS + 1;
        let exponents = (2 - T::MAX_EXPONENT + digits, T::MAX_EXPONENT - 2);
        Self {
            list: Vec::new(),
            comparisons: HashMap::new(),
            integers: (1_u64 << digits) as f64,
            safe: (2_f64.powi(exponents.0), 2_f64.powi(exponents.1)),
        }
    }

    pub fn push(&mut self, node: Node) -> Id {
        self.list.push((node, false));
        self.list.len() - 1
    }

    /// A number that no parameter can change.
    pub fn literal(&mut self, value: f64) -> Id {
        self.push(Node::Number(value))
    }

    /// A number that may have been worked out from parameters.
    pub fn constant(&mut self, value: f64) -> Id {
        self.list.push((Node::Number(value), true));
        self.list.len() - 1
    }

    pub fn value(&self, id: Id) -> Option<f64> {
        match self.list[id].0 {
            Node::Number(value) => Some(value),
            _ => None,
        }
    }

    pub fn is_never_true(&self, id: Id) -> bool {
        matches!(self.list[id], (Node::Number(0.0), false))
    }

    pub fn apply(&mut self, operation: Operation, arguments: &[Id]) -> Id {
        self.push(Node::Apply(operation, arguments.into()))
    }

    /// The outcome of a comparison that is in doubt where neither of these conditions holds.
    pub fn in_doubt_unless(&mut self, is_true: Id, is_false: Id) -> Id {
        // A copy comes after both, and is never taken for a constant. Lowering merges the two again.
        let outcome = match self.list[is_true].0.clone() {
            Node::Apply(operation, arguments) => self.apply(operation, &arguments),
            _ => self.apply(And, &[is_true, is_true]),
        };
        self.comparisons.insert(outcome, [is_true, is_false]);
        outcome
    }

    /// Conditions for where a node is sure to be true, and sure to be false. `None` if it is never in doubt.
    pub fn verdicts(&mut self, root: Id) -> Option<[Id; 2]> {
        // For each node: its verdicts if it is a condition, and where its value is certain.
        let mut known = Vec::<(Option<[Id; 2]>, Option<Id>)>::new();
        for id in 0..=root {
            let (operation, arguments) = match &self.list[id].0 {
                Node::Apply(operation, arguments) => (Some(*operation), arguments.clone()),
                _ => (None, Vec::new()),
            };
            let comparison = self.comparisons.get(&id).copied();
            let inputs = arguments.iter().chain(comparison.iter().flatten());
            let is_certain = inputs.fold(None, |all, &input| self.both(all, known[input].1));
            let verdicts = match (comparison, operation) {
                (Some(sides), _) => Some(sides.map(|side| self.and(side, is_certain))),
                (_, Some(logic @ (And | Or | Not))) if is_certain.is_some() => {
                    let [[a, not_a], [b, not_b]] = [0, arguments.len() - 1].map(|position| {
                        self.verdicts_of(arguments[position], known[arguments[position]])
                    });
                    Some(match logic {
                        And => [self.and(a, Some(b)), self.or(not_a, not_b)],
                        Or => [self.or(a, b), self.and(not_a, Some(not_b))],
                        _ => [not_a, a],
                    })
                }
                _ => None,
            };
            // As a number, a condition is certain only where all its comparisons are.
            let own = comparison.map(|[is_true, is_false]| self.or(is_true, is_false));
            known.push((verdicts, self.both(is_certain, own)));
        }
        known[root].1.map(|_| self.verdicts_of(root, known[root]))
    }

    fn verdicts_of(
        &mut self,
        id: Id,
        (verdicts, is_certain): (Option<[Id; 2]>, Option<Id>),
    ) -> [Id; 2] {
        verdicts
            .unwrap_or_else(|| [id, self.apply(Not, &[id])].map(|side| self.and(side, is_certain)))
    }

    /// A missing `b` is true.
    pub fn and(&mut self, a: Id, b: Option<Id>) -> Id {
        match b {
            Some(b) if self.is_never_true(b) => b,
            Some(b) if !self.is_never_true(a) => self.apply(And, &[a, b]),
            _ => a,
        }
    }

    pub fn or(&mut self, a: Id, b: Id) -> Id {
        match (self.is_never_true(a), self.is_never_true(b)) {
            (true, _) => b,
            (_, true) => a,
            _ => self.apply(Or, &[a, b]),
        }
    }

    /// The conjunction of two conditions, of which a missing one is true.
    pub fn both(&mut self, a: Option<Id>, b: Option<Id>) -> Option<Id> {
        match (a, b) {
            (Some(a), Some(b)) if a != b => Some(self.apply(And, &[a, b])),
            _ => a.or(b),
        }
    }

    /// The formula of a node, with the names of the `old` one. With `as_parameters`, other values of the
    /// constants would make the same program.
    pub fn formula(&self, root: Id, old: &Formula, as_parameters: bool) -> Formula {
        let mut is_needed = vec![false; root + 1];
        is_needed[root] = true;
        for id in (0..=root).rev() {
            if let (true, Node::Apply(_, arguments)) = (is_needed[id], &self.list[id].0) {
                arguments.iter().for_each(|&id| is_needed[id] = true);
            }
        }
        let (mut formula, mut nodes, mut new_ids) = (old.clone(), Vec::new(), Vec::new());
        for ((node, is_constant), is_needed) in self.list.iter().zip(is_needed) {
            new_ids.push(nodes.len());
            let node = match node {
                _ if !is_needed => continue,
                Node::Number(value) if *is_constant && as_parameters => {
                    let name = format!("#{}", nodes.len());
                    formula.parameters.push((name.clone(), *value));
                    Node::Name(name)
                }
                Node::Apply(operation, arguments) => Node::Apply(
                    *operation,
                    arguments.iter().map(|&id| new_ids[id]).collect(),
                ),
                leaf => leaf.clone(),
            };
            nodes.push((node, 0));
        }
        let text = old.tree.text.clone();
        formula.tree = Arc::new(Tree { text, nodes });
        formula
    }
}
