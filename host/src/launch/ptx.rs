//! Reads and fills in the marks that `tuplewise_gpu::arch::constant` leaves in PTX.

use tuplewise_gpu::arch::constant::{CONSTANT_MARK, SIGNATURE_MARK, VERSION, signature};

use super::driver::PtxText;
use super::{Entry, LoadOptions, Module};
use crate::Result;
use crate::error::require;

/// `ptx`, with each load-time constant set to the value in its slot, and any cap on registers.
pub fn with_options(ptx: &str, options: &LoadOptions) -> String {
    let constants = &options.constants;
    let filled_in = |line: &str| {
        let (instruction, slot) = line.split_once(CONSTANT_MARK)?;
        let (destination, _) = instruction.split_once(',')?;
        let value = constants.get(slot.trim().parse::<usize>().ok()?)?;
        Some(format!("{destination}, {value};\n"))
    };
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
        text += filled_in(line).as_deref().unwrap_or(line);
    }
    text
}

/// A kernel in a user's PTX, known by the signature of its arguments.
#[derive(Clone, Copy)]
pub(crate) struct UserKernel {
    signature: u64,
    entry: Entry,
}

impl UserKernel {
    pub fn all_in(ptx: &'static str) -> Result<Vec<Self>> {
        let mark = format!("{SIGNATURE_MARK}{VERSION} ");
        let kernels = ptx.split(".entry ").skip(1).filter_map(|kernel| {
            let (name, body) = kernel.split_once('(')?;
            let (signature, _) = body.split_once(&mark)?.1.split_once(';')?;
            let entry = Entry {
                module: Module::User(PtxText(ptx)),
                name,
            };
            Some(Self {
                signature: signature.parse().ok()?,
                entry,
            })
        });
        let kernels: Vec<_> = kernels.collect();
        require!(
            !kernels.is_empty(),
            "the PTX has no kernels for tuplewise {}: build it again with that version of tuplewise-gpu",
            env!("CARGO_PKG_VERSION")
        );
        Ok(kernels)
    }

    /// The kernel that was compiled for the arguments `K` by this version of the library.
    pub fn find<K>(kernels: &[Self]) -> Option<Entry> {
        let wanted = signature(std::any::type_name::<K>(), size_of::<K>());
        kernels
            .iter()
            .find(|kernel| kernel.signature == wanted)
            .map(|kernel| kernel.entry)
    }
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
            most_registers: None,
        };
        assert_eq!(with_options(ptx, &options), expected);
    }

    #[test]
    fn a_cap_on_registers_precedes_each_body() {
        let ptx = ".visible .entry a(\n)\n{\n{ inner }\n}\n".repeat(2);
        let options = LoadOptions {
            constants: Vec::new(),
            most_registers: Some(56),
        };
        let expected = ".visible .entry a(\n)\n.maxnreg 56\n{\n{ inner }\n}\n".repeat(2);
        assert_eq!(with_options(&ptx, &options), expected);
    }

    #[test]
    fn a_kernel_is_found_only_for_its_own_arguments() {
        let kernel = |name: &str, signature: u64| {
            format!(".visible .entry {name}(\n) {{ {SIGNATURE_MARK}{VERSION} {signature};\n}}\n")
        };
        let ptx = [
            ".visible .entry unsigned(\n) {}\n".to_owned(),
            kernel("bytes", signature("u8", 1)),
            kernel("floats", signature("f32", 4)),
            kernel("resized", signature("f64", 4)),
        ];
        let kernels = UserKernel::all_in(ptx.concat().leak()).unwrap();
        assert_eq!(
            UserKernel::find::<f32>(&kernels).map(|entry| entry.name),
            Some("floats")
        );
        assert_eq!(
            UserKernel::find::<u8>(&kernels).map(|entry| entry.name),
            Some("bytes")
        );
        assert!(UserKernel::find::<f64>(&kernels).is_none());
        assert!(UserKernel::find::<u32>(&kernels).is_none());

        let other_version = ptx.concat().replace(&VERSION.to_string(), "1");
        let refusal = UserKernel::all_in(other_version.leak()).err().unwrap();
        assert!(refusal.to_string().contains("build it again"));
    }
}
