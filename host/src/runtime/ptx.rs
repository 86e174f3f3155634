//! Fills in the marks that `tuplewise_gpu::arch::constant` leaves in PTX.

use tuplewise_gpu::arch::constant::CONSTANT_MARK;

use super::driver::LoadOptions;
use super::splice::Splicer;

/// `ptx`, with each load-time constant set to the value in its slot, and any cap on registers and formula.
pub fn with_options(ptx: &str, options: &LoadOptions) -> String {
    let filled_in = |line: &str| {
        let (instruction, slot) = line.split_once(CONSTANT_MARK)?;
        let (destination, _) = instruction.split_once(',')?;
        let value = options.constant(slot.trim().parse().ok()?)?;
        Some(format!("{destination}, {value};\n"))
    };
    let splicer = options.formula.as_ref().map(Splicer::new);
    let mut text = String::with_capacity(ptx.len());
    let mut in_heading = false;
    for line in ptx.split_inclusive('\n') {
        in_heading |= line.contains(".entry ");
        if in_heading && line.starts_with('{') {
            in_heading = false;
            text.extend(
                options
                    .most_registers
                    .map(|most| format!(".maxnreg {most}\n")),
            );
        }
        let edited = filled_in(line).or_else(|| splicer.as_ref()?.in_place_of(line));
        text += edited.as_deref().unwrap_or(line);
    }
    text
}

/// `ptx` without its other kernels, which the driver would compile too.
pub fn only_entry(ptx: &str, name: &str) -> String {
    let (heading, mut is_left_out) = (format!(".entry {name}("), false);
    let is_kept = |line: &&str| {
        is_left_out |= line.contains(".entry ") && !line.contains(&heading);
        let is_kept = !is_left_out;
        // The compiler indents every brace but a body's own.
        is_left_out &= !line.starts_with('}');
        is_kept
    };
    ptx.split_inclusive('\n').filter(is_kept).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_constant_takes_the_value_of_its_slot() {
        let ptx = "\tmov.u32 %r1, 1; // tuplewise constant 1\r\n\
                   \tmov.u32 %r2, 1;\n\
                   \tmov.u32 %r3, 1; // tuplewise constant 0\n\
                   \tmov.u32 %r4, 1; // tuplewise constant 1\n";
        let expected =
            "\tmov.u32 %r1, 9;\n\tmov.u32 %r2, 1;\n\tmov.u32 %r3, 7;\n\tmov.u32 %r4, 9;\n";
        let options = LoadOptions {
            constants: vec![(1, 9), (0, 7)],
            ..LoadOptions::default()
        };
        assert_eq!(with_options(ptx, &options), expected);
    }

    #[test]
    fn a_cap_on_registers_precedes_each_body() {
        let ptx = ".visible .entry a(\n)\n{\n{ inner }\n}\n".repeat(2);
        let options = LoadOptions {
            most_registers: Some(56),
            ..LoadOptions::default()
        };
        let expected = ".visible .entry a(\n)\n.maxnreg 56\n{\n{ inner }\n}\n".repeat(2);
        assert_eq!(with_options(&ptx, &options), expected);
    }

    #[test]
    fn other_kernels_are_left_out() {
        let kernel = |name| format!(".visible .entry {name}(\n)\n{{\n\t{{\n\t}}\n}}\n");
        let ptx = [
            kernel("ab"),
            ".global x;\n".into(),
            kernel("a"),
            kernel("b"),
        ]
        .concat();
        assert_eq!(
            only_entry(&ptx, "a"),
            format!(".global x;\n{}", kernel("a"))
        );
    }
}
