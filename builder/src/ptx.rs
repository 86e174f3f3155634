//! Checks, mends and tidies the compiler's output.

use regex_lite::{Captures, Regex};

use crate::Error;
use crate::barriers::{Scope, find_split};
use crate::toolchain::{TESTED_VERSION, major_and_minor};

/// The oldest driver that the library runs on, the last PTX ISA that it reads, and its last architecture.
const OLDEST_DRIVER: (&str, (u32, u32), u32) = ("11.2", (7, 2), 86);

pub(crate) fn check(ptx: &str, arch: &str) -> Result<(), Error> {
    let target = directive(ptx, ".target ").unwrap_or("nothing");
    let problem = if target != arch {
        // An unknown architecture only draws a warning. Lost flags would lose the barriers' guard too.
        format!("the PTX is for {target}, and {arch} was asked for")
    } else if !ptx.contains(".entry ") {
        "the crate has no kernels: call `tuplewise_gpu::pair_kernels!` on a term, or the like macro of another job".into()
    } else if let Some(declaration) = directive(ptx, ".extern .func") {
        // LLVM takes an intrinsic that it has dropped or renamed for an ordinary function.
        if declaration.contains("llvm") {
            format!(
                "this compiler lacks an intrinsic that a kernel calls; use Rust {TESTED_VERSION}: {declaration}"
            )
        } else {
            format!("a kernel calls a function that the GPU does not have: {declaration}")
        }
    } else if let Some((kernel, scope)) = find_split(ptx) {
        let (threads, waits) = match scope {
            Scope::Block => ("a block's threads", "barriers"),
            Scope::Warp => ("a warp's lanes", "shuffles or votes"),
        };
        format!(
            "`{kernel}` could hang: {threads} part at a branch, and then wait at different {waits}. \
             Unless the source does that, the compiler has copied one; use Rust {TESTED_VERSION}"
        )
    } else {
        return Ok(());
    };
    Err(Error::Unusable { reason: problem })
}

/// If the PTX needs a later driver than the library and its architecture do. It runs well on such a one.
pub(crate) fn warning(ptx: &str) -> Option<String> {
    let (cuda, last_version, last_arch) = OLDEST_DRIVER;
    let version = directive(ptx, ".version ")?;
    let arch: u32 = directive(ptx, ".target sm_")?.parse().ok()?;
    (arch <= last_arch && major_and_minor(version)? > last_version).then(|| {
        format!(
            "this compiler writes PTX ISA {version}, which a driver for CUDA {cuda} cannot load; \
             for old drivers, use Rust {TESTED_VERSION}"
        )
    })
}

/// The rest of the first line that starts so.
fn directive<'a>(ptx: &'a str, start: &str) -> Option<&'a str> {
    let rest = ptx.lines().find_map(|line| line.strip_prefix(start))?;
    Some(rest.trim())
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

/// LLVM stores the low bits of a register by naming all of it. Where that holds a float, NVIDIA's assembler
/// converts the value to an integer instead. So each such store gets a narrow register.
pub(crate) fn with_explicit_truncation(ptx: &str) -> String {
    let store =
        Regex::new(r"^\t(st\S*\.b(8|16|32)\s+\[.*\]), (%r(d?)\d+);").expect("the pattern is valid");
    let narrowed = |found: &Captures| {
        let (start, register) = (&found[1], &found[3]);
        let (to, from) = match (&found[2], &found[4]) {
            (_, "d") => (32, 64),
            ("32", _) => return found[0].to_owned(),
            _ => (16, 32),
        };
        format!("\t{{ .reg .b{to} low; cvt.u{to}.u{from} low, {register}; {start}, low; }}")
    };
    let lines = ptx.split_inclusive('\n');
    String::from_iter(lines.map(|line| match line.starts_with("\tst.") {
        true => store.replace(line, narrowed),
        false => line.into(),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_store_of_low_bits_truncates_first() {
        let whole = "\tst.b64 \t[%rd1], %rd2;\n\tst.b32 \t[%rd1], %r2;\n\tst.b8 \t[%rd1], %rs2;\n";
        assert_eq!(with_explicit_truncation(whole), whole);
        assert_eq!(
            with_explicit_truncation("\tst.b32 \t[%rd1+4], %rd2;\n\tst.local.b8 \t[%rd1], %r3;\n"),
            "\t{ .reg .b32 low; cvt.u32.u64 low, %rd2; st.b32 \t[%rd1+4], low; }\n\
             \t{ .reg .b16 low; cvt.u16.u32 low, %r3; st.local.b8 \t[%rd1], low; }\n"
        );
    }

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

    #[test]
    fn a_compilers_fault_comes_with_the_remedy() {
        let problem = |rest| {
            let ptx = format!(".target sm_70\n{rest}");
            check(&ptx, "sm_70").unwrap_err().to_string()
        };
        let intrinsic = problem(".extern .func llvm.nvvm.gone\n();\n.entry k() {}");
        assert!(intrinsic.contains("use Rust 1.95: llvm.nvvm.gone"));
        let copied = problem(
            ".entry k() { mov.u32 %r, %tid.x; setp.eq.b32 %p, %r, 0; @%p bra A;
             bar.sync 0; ret; A: bar.sync 0; ret; }",
        );
        assert!(copied.starts_with("`k` could hang") && copied.ends_with("use Rust 1.95"));
    }

    #[test]
    fn a_needlessly_late_isa_draws_a_warning() {
        let of = |version, arch| warning(&format!(".version {version}\n.target {arch}\n"));
        assert!(of("7.3", "sm_70").unwrap().contains("ISA 7.3"));
        assert!(of("10.0", "sm_86").is_some());
        assert_eq!([of("7.2", "sm_70"), of("7.8", "sm_90")], [None, None]);
    }
}
