//! Finds a barrier or a shuffle that the compiler has copied into the arms of a branch.
//!
//! The rule: threads that part at a branch must have the same barriers next ahead of them. Those with
//! none ahead only leave, which holds up no one. The same goes for a warp's lanes and its shuffles.
//!
//! A false alarm would stop a build, so what is in doubt passes: see [`divergence`]. Calls are not
//! followed, and each function is judged alone.

mod divergence;
mod function;

use std::collections::BTreeSet;

use function::{Function, Instruction};

/// The threads that wait for each other at an instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scope {
    Block,
    Warp,
}

impl Scope {
    /// Not if the instruction names only some of the threads, as they may well be in a branch.
    fn waits_at(self, instruction: &Instruction) -> bool {
        let Instruction {
            opcode, operands, ..
        } = instruction;
        match (self, instruction.name) {
            // A further operand is a count of threads.
            (Self::Block, "bar" | "barrier") if opcode.contains(".red") => operands.len() == 3,
            (Self::Block, "bar" | "barrier") => {
                opcode.contains(".sync") && !opcode.contains(".warp") && operands.len() == 1
            }
            (Self::Warp, "shfl" | "vote" | "match" | "redux" | "bar") => {
                operands.last().and_then(|mask| mask.number()) == Some(u32::MAX)
            }
            (Self::Warp, "mma" | "ldmatrix") => true,
            _ => false,
        }
    }
}

/// The first function in which threads can wait for each other at different instructions.
pub(crate) fn find_split(ptx: &str) -> Option<(&str, Scope)> {
    function::all_in(ptx).find_map(|function| {
        let mut scopes = [Scope::Block, Scope::Warp].into_iter();
        let scope = scopes.find(|&scope| is_split(&function, scope))?;
        Some((function.name, scope))
    })
}

fn is_split(function: &Function, scope: Scope) -> bool {
    let ahead = waits_ahead(function, scope);
    let has_unlike_arms = |successors: &[usize]| {
        let arms = successors.iter().map(|&arm| &ahead[arm]);
        let mut arms = arms.filter(|waits| !waits.is_empty());
        (arms.next()).is_some_and(|first| arms.any(|other| other != first))
    };
    let is_divergent = divergence::of_registers(function, scope);
    function.blocks.iter().any(|block| {
        let is_parting = block.conditions.iter().any(|&it| is_divergent[it]);
        is_parting && has_unlike_arms(&block.successors)
    })
}

/// For each basic block, the blocks in which a thread that enters it may next wait.
fn waits_ahead(function: &Function, scope: Scope) -> Vec<BTreeSet<usize>> {
    let blocks = &function.blocks;
    let mut predecessors = vec![Vec::new(); blocks.len()];
    let mut waits = Vec::new();
    for (number, block) in blocks.iter().enumerate() {
        if block.instructions.iter().any(|it| scope.waits_at(it)) {
            waits.push(number);
        } else {
            for &successor in &block.successors {
                predecessors[successor].push(number);
            }
        }
    }
    let mut ahead = vec![BTreeSet::new(); blocks.len()];
    for wait in waits {
        let mut pending = vec![wait];
        while let Some(block) = pending.pop() {
            if ahead[block].insert(wait) {
                pending.extend(&predecessors[block]);
            }
        }
    }
    ahead
}
