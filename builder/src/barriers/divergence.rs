//! Which registers differ between threads.
//!
//! Those do that are computed from a thread's number or an atomic's result, or loaded through one. A
//! value that differs only by the path that led to it is missed, but the branch that began the path is not.

use super::Scope;
use super::function::{Function, Instruction, Operand};

/// For each register, whether it is known to differ within the scope.
pub(super) fn of_registers(function: &Function, scope: Scope) -> Vec<bool> {
    let reads = |instruction: &Instruction, names: &[&str]| {
        let is_named = |it: &Operand| matches!(it, Operand::Other(name) if names.contains(name));
        instruction.name == "mov" && instruction.operands.iter().any(is_named)
    };
    let is_vote_of_block = |it: &Instruction| matches!(it.name, "bar" | "barrier");
    match scope {
        Scope::Block => spread(
            function,
            |it| it.name == "atom" || reads(it, &["%tid.x", "%tid.y", "%tid.z", "%laneid"]),
            |it| !is_vote_of_block(it),
        ),
        // Much that comes of a thread's number is the same in a warp, as `tid / 32` and `tid < 64` are.
        // So is a value that shuffles have reduced.
        Scope::Warp => {
            let is_thread = spread(
                function,
                |it| reads(it, &["%tid.x"]),
                |it| matches!(it.name, "mov" | "cvt"),
            );
            let tells_lanes_apart = |it: &Instruction| match it.operands[..] {
                [_, Operand::Register(register), other] if is_thread[register] => {
                    it.opcode.starts_with("setp.eq")
                        || it.opcode.starts_with("setp.ne")
                        || it.name == "and" && other.number().is_some_and(|mask| mask & 31 != 0)
                }
                _ => false,
            };
            spread(
                function,
                |it| reads(it, &["%laneid"]) || tells_lanes_apart(it),
                |it| {
                    !is_vote_of_block(it) && !matches!(it.name, "shfl" | "vote" | "match" | "redux")
                },
            )
        }
    }
}

/// The registers that sources write, and all that come of them by instructions that pass a value on.
fn spread(
    function: &Function,
    is_source: impl Fn(&Instruction) -> bool,
    passes_on: impl Fn(&Instruction) -> bool,
) -> Vec<bool> {
    let mut dependents = vec![Vec::new(); function.registers];
    let mut pending = Vec::new();
    for instruction in function.blocks.iter().flat_map(|it| &it.instructions) {
        if is_source(instruction) {
            pending.extend_from_slice(&instruction.writes);
        } else if passes_on(instruction) {
            for &read in &instruction.reads {
                dependents[read].extend_from_slice(&instruction.writes);
            }
        }
    }
    let mut is_reached = vec![false; function.registers];
    while let Some(register) = pending.pop() {
        if !std::mem::replace(&mut is_reached[register], true) {
            pending.append(&mut dependents[register]);
        }
    }
    is_reached
}
