//! Reads and fills in the marks that `tuplewise_gpu::arch::constant` leaves in PTX.

use tuplewise_gpu::arch::constant::{CONSTANT_MARK, SIGNATURE_MARK, VERSION, signature};
use tuplewise_gpu::arch::kernel::Kernel;

use super::driver::{LoadOptions, Module, PtxText};
use super::gpu::Entry;
use super::splice::Splicer;
use crate::{Error, Result};

/// `ptx`, with each load-time constant set to the value in its slot, and any cap on registers and formula.
pub fn with_options(ptx: &str, options: &LoadOptions) -> String {
    let constants = &options.constants;
    let filled_in = |line: &str| {
        let (instruction, slot) = line.split_once(CONSTANT_MARK)?;
        let (destination, _) = instruction.split_once(',')?;
        let value = constants.get(slot.trim().parse::<usize>().ok()?)?;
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

/// A kernel in a user's PTX, known by the signature of its arguments.
#[derive(Clone, Copy)]
pub(crate) struct UserKernel {
    signature: u64,
    sizes: u64,
    entry: Entry,
}

impl UserKernel {
    pub fn all_in(ptx: &'static str) -> Result<Vec<Self>> {
        let mark = format!("{SIGNATURE_MARK}{VERSION} ");
        let kernels = ptx.split(".entry ").skip(1).filter_map(|kernel| {
            let (name, body) = kernel.split_once('(')?;
            let (numbers, _) = body.split_once(&mark)?.1.split_once(';')?;
            let (signature, sizes) = numbers.split_once(' ')?;
            let entry = Entry {
                module: Module::User(PtxText(ptx)),
                name,
            };
            Some(Self {
                signature: signature.parse().ok()?,
                sizes: sizes.parse().ok()?,
                entry,
            })
        });
        let kernels: Vec<_> = kernels.collect();
        if kernels.is_empty() {
            let version = env!("CARGO_PKG_VERSION");
            let reason = format!("the PTX has no kernels for version {version} of tuplewise-gpu");
            return Err(Error::StaleKernels { reason });
        }
        Ok(kernels)
    }

    /// The kernel that was compiled for the arguments `K` by this version of the library. `F` is the
    /// user's part of them, which an error names.
    pub fn find<K: Kernel, F>(kernels: &[Self]) -> Result<Entry> {
        let (wanted, name) = (
            signature(std::any::type_name::<K>()),
            std::any::type_name::<F>(),
        );
        let found = kernels.iter().find(|kernel| kernel.signature == wanted);
        let kernel = found.ok_or(Error::MissingKernels { name })?;
        if kernel.sizes != K::SIZES {
            let reason =
                format!("the PTX was compiled when `{name}`, or its state, had other fields");
            return Err(Error::StaleKernels { reason });
        }
        Ok(kernel.entry)
    }
}

/// Whether an automatic device may take a GPU, given the search for a job's kernel. Stale PTX is to be
/// refused there, and not passed over.
pub(crate) fn is_at_hand<K>(kernel: &Result<K>) -> bool {
    !matches!(kernel, Err(Error::MissingKernels { .. }))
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
            constants: vec![7, 9],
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

    #[derive(Clone, Copy)]
    struct Arguments<T>(T);

    impl<T: Copy + 'static> Kernel for Arguments<T> {
        const STATE_BYTES: usize = 1;

        unsafe fn run(self) {}
    }

    #[test]
    fn a_kernel_is_found_only_for_its_own_arguments() {
        fn kernel<T>(name: &str, sizes: u64) -> String {
            let signature = signature(std::any::type_name::<Arguments<T>>());
            format!(
                ".visible .entry {name}(\n) {{ {SIGNATURE_MARK}{VERSION} {signature} {sizes};\n}}\n"
            )
        }
        let ptx = [
            ".visible .entry unsigned(\n) {}\n".to_owned(),
            kernel::<u8>("bytes", 1 << 32 | 1),
            kernel::<f32>("floats", 1 << 32 | 4),
            kernel::<f64>("resized", 1 << 32 | 4),
            kernel::<u16>("other_state", 2 << 32 | 2),
        ];
        let kernels = UserKernel::all_in(ptx.concat().leak()).unwrap();
        fn find<T: Copy + 'static>(kernels: &[UserKernel]) -> Result<&'static str> {
            UserKernel::find::<Arguments<T>, T>(kernels).map(|entry| entry.name)
        }
        assert_eq!(find::<f32>(&kernels).unwrap(), "floats");
        assert_eq!(find::<u8>(&kernels).unwrap(), "bytes");
        assert!(!is_at_hand(&find::<u32>(&kernels)));
        for stale in [find::<f64>(&kernels), find::<u16>(&kernels)] {
            assert!(is_at_hand(&stale));
            assert!(stale.unwrap_err().to_string().contains("had other fields"));
        }

        let other_version = ptx.concat().replace(&VERSION.to_string(), "1");
        let refusal = UserKernel::all_in(other_version.leak()).err().unwrap();
        assert!(refusal.to_string().contains("build it again"));
    }
}
