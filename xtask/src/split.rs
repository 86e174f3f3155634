//! Cuts the PTX of several modules into a file for each, which does not depend on the others.

use anyhow::{Context, Result, ensure};
use regex_lite::Regex;

const ENTRY: &str = ".visible .entry ";

pub struct Compiled<'a> {
    /// The lines before the first kernel, less the constants.
    heading: String,
    /// Each constant's name and line.
    constants: Vec<(&'a str, &'a str)>,
    /// Each kernel's name and text, sorted.
    kernels: Vec<(&'a str, &'a str)>,
}

impl<'a> Compiled<'a> {
    pub fn parse(ptx: &'a str) -> Result<Self> {
        ensure!(
            !ptx.contains(".func"),
            "a kernel calls a function that was not inlined"
        );
        let mut parts = ptx.split(ENTRY);
        let lines = parts.next().unwrap_or_default().lines();
        let (constants, heading): (Vec<_>, Vec<_>) =
            lines.partition(|line| line.starts_with(".global "));
        let constant = |line: &'a str| Some((line.split_once('[')?.0.rsplit(' ').next()?, line));
        let kernel = |text: &'a str| Some((text.split_once('(')?.0, text.split_once("\n}")?.0));
        let mut kernels = parts
            .map(kernel)
            .collect::<Option<Vec<_>>>()
            .context("a kernel has no end")?;
        kernels.sort();
        let is_directive = |line: &&str| line.starts_with('.');
        Ok(Self {
            heading: heading
                .into_iter()
                .filter(is_directive)
                .flat_map(|line| [line, "\n"])
                .collect(),
            constants: constants
                .into_iter()
                .map(constant)
                .collect::<Option<_>>()
                .context("a constant is no array")?,
            kernels,
        })
    }

    /// The kernels that it `has`, with the constants that they read.
    pub fn part(&self, has: impl Fn(&str) -> bool) -> String {
        // A label has the number of its kernel among all those compiled.
        let label = Regex::new(r"\$L__BB\d+_").expect("the pattern is valid");
        let mut kernels = String::new();
        for (number, (_, text)) in self
            .kernels
            .iter()
            .filter(|(name, _)| has(name))
            .enumerate()
        {
            let text = label.replace_all(text, format!("$$L__BB{number}_"));
            kernels += &format!("\n{ENTRY}{text}\n}}\n");
        }
        let mut constants = String::new();
        for (name, line) in &self.constants {
            let whole =
                Regex::new(&format!(r"{}\b", regex_lite::escape(name))).expect("it is escaped");
            if kernels.contains(name) && whole.is_match(&kernels) {
                let own = format!("constant_{}", constants.lines().count());
                kernels = whole.replace_all(&kernels, &own).into_owned();
                constants += &(line.replace(name, &own) + "\n");
            }
        }
        format!(
            "// Written by `cargo xtask build-ptx`.\n{}{constants}{kernels}",
            self.heading
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_is_the_same_whatever_was_compiled_with_it() {
        let constant = |name| format!(".global .align 8 .b8 {name}[1] = {{7}};\n");
        let kernel = |name, number, constant| {
            format!(
                "\t// .globl {name}\n{ENTRY}{name}(\n)\n{{\n$L__BB{number}_4:\n\tmov {constant};\n}}\n"
            )
        };
        let alone = [
            ".target sm_70\n".into(),
            constant("c_0"),
            kernel("b", 0, "c_0"),
        ]
        .concat();
        let together = [
            ".target sm_70\n".into(),
            constant("c_1"),
            constant("c_10"),
            kernel("a", 0, "c_1"),
            kernel("b", 1, "c_10"),
        ]
        .concat();
        let [alone, together] =
            [alone, together].map(|ptx| Compiled::parse(&ptx).unwrap().part(|name| name == "b"));
        assert_eq!(alone, together);
        assert!(
            alone.ends_with(
                &[
                    ".target sm_70\n",
                    &constant("constant_0"),
                    "\n.visible .entry b(\n)\n{\n$L__BB0_4:\n\tmov constant_0;\n}\n"
                ]
                .concat()
            )
        );
    }
}
