//! Checks and tidies the compiler's output.

use regex_lite::{Captures, Regex};

use crate::Error;

pub(crate) fn check(ptx: &str, arch: &str) -> Result<(), Error> {
    let target = ptx
        .lines()
        .find_map(|line| line.strip_prefix(".target "))
        .unwrap_or("nothing");
    let undefined = ptx.lines().find(|line| line.starts_with(".extern .func"));
    let problem = if target != arch {
        // An unknown architecture only draws a warning. Lost flags would lose the barriers' guard too.
        format!("the PTX is for {target}, and {arch} was asked for")
    } else if !ptx.contains(".entry ") {
        "the crate has no kernels: call `tuplewise_gpu::pair_kernels!` on a term, or the like macro of another job".into()
    } else if let Some(declaration) = undefined {
        format!("a kernel calls a function that the GPU does not have: {declaration}")
    } else {
        return Ok(());
    };
    Err(Error::Unusable { reason: problem })
}

/// The same text on every machine. The hashes in the names of constants depend on the folders that
/// the sources lie in, so they become numbers in order of appearance.
pub(crate) fn normalised(ptx: &str) -> String {
    let hashed = Regex::new(r"anon_\$_[0-9a-f]{32}").expect("the pattern is valid");
    let mut seen = Vec::new();
    let renumbered = hashed.replace_all(ptx, |name: &Captures| {
        let number = seen
            .iter()
            .position(|earlier| earlier == &name[0])
            .unwrap_or_else(|| {
                seen.push(name[0].to_owned());
                seen.len() - 1
            });
        format!("anon_$_{number}")
    });
    let is_noise = |line: &&str| matches!(line.trim(), "// begin inline asm" | "// end inline asm");
    renumbered
        .split_inclusive('\n')
        .filter(|line| !is_noise(line))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_become_numbers_in_order_of_appearance() {
        let [a, b] = ["f", "0"].map(|digit| format!("anon_$_{}", digit.repeat(32)));
        let ptx = format!("{a}_$_0 {b}_$_0\n\t// begin inline asm\n{a}_$_1\n");
        assert_eq!(
            normalised(&ptx),
            "anon_$_0_$_0 anon_$_1_$_0\nanon_$_0_$_1\n"
        );
    }

    #[test]
    fn ptx_that_cannot_be_launched_is_refused() {
        let problem = |ptx| check(ptx, "sm_70").unwrap_err().to_string();
        assert!(check(".target sm_70\n.visible .entry k(", "sm_70").is_ok());
        assert!(problem(".target sm_30\n.visible .entry k(").contains("is for sm_30"));
        assert!(problem(".target sm_70\n").contains("pair_kernels!"));
        assert!(problem(".target sm_70\n.extern .func sinf\n.visible .entry k(").contains("sinf"));
    }
}
