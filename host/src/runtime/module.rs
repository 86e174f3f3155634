//! Where kernels are: in the modules of the [`manifest`], or in a user's PTX.

use std::any::{TypeId, type_name};
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;

use tuplewise_gpu::arch::constant::{SIGNATURE_MARK, VERSION, signature};
use tuplewise_gpu::arch::kernel::Kernel;
use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::manifest::{self, MODULES};

use crate::{Error, Result};

/// A PTX module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Module {
    /// One of the manifest's, by its number there.
    BuiltIn(usize),
    /// A user's crate.
    User(PtxText),
}

impl Module {
    /// `None` for a user's.
    pub fn declaration(self) -> Option<&'static manifest::Module> {
        match self {
            Self::BuiltIn(number) => Some(&MODULES[number]),
            Self::User(_) => None,
        }
    }

    /// The size of its blocks.
    pub fn threads(self) -> u32 {
        self.declaration()
            .map_or(THREADS_IN_A_BLOCK, |module| module.threads)
    }

    /// The oldest compute capability that it runs on, if it says.
    pub(super) fn target(self) -> Option<(u32, u32)> {
        match self {
            Self::BuiltIn(number) => Some(MODULES[number].target),
            Self::User(PtxText(ptx)) => {
                let (_, rest) = ptx.split_once(".target sm_")?;
                let number: u32 = rest
                    .split(|letter: char| !letter.is_ascii_digit())
                    .next()?
                    .parse()
                    .ok()?;
                Some((number / 10, number % 10))
            }
        }
    }
}

/// Compared by address, so that finding a loaded kernel does not read its module.
#[derive(Clone, Copy)]
pub struct PtxText(pub &'static str);

impl PartialEq for PtxText {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for PtxText {}

impl Hash for PtxText {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

impl std::fmt::Debug for PtxText {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} bytes of PTX", self.0.len())
    }
}

/// A kernel's module and name.
pub(super) type Location = (Module, &'static str);

/// A kernel that takes the arguments `K`. Only this file makes one, and does so from `K` alone.
#[derive(Clone, Copy)]
pub(crate) struct Entry<K>(Location, PhantomData<K>);

impl<K: Kernel> Entry<K> {
    /// # Panics
    /// If the manifest does not list `K`.
    pub fn built_in() -> Self {
        Self(built_in(TypeId::of::<K>(), type_name::<K>()), PhantomData)
    }

    /// The library's kernel for these arguments, or else one of a user's. An error gives the `name` of the user's
    /// part of them.
    pub fn find(kernels: &[UserKernel], name: &'static str) -> Result<Self> {
        match manifest::find(TypeId::of::<K>()) {
            Some(_) => Ok(Self::built_in()),
            None => UserKernel::find_named(kernels, name),
        }
    }

    pub fn module(self) -> Module {
        self.0.0
    }

    pub(super) fn location(self) -> Location {
        self.0
    }
}

fn built_in(arguments: TypeId, name: &str) -> Location {
    let found = manifest::find(arguments);
    let (number, name) =
        found.unwrap_or_else(|| panic!("the manifest has no kernel that takes {name}"));
    (Module::BuiltIn(number), name)
}

/// A kernel in a user's PTX, known by the signature of its arguments.
#[derive(Clone, Copy)]
pub(crate) struct UserKernel {
    signature: u64,
    sizes: u64,
    location: Location,
}

impl UserKernel {
    pub fn all_in(ptx: &'static str) -> Result<Vec<Self>> {
        let mark = format!("{SIGNATURE_MARK}{VERSION} ");
        let kernels = ptx.split(".entry ").skip(1).filter_map(|kernel| {
            let (name, body) = kernel.split_once('(')?;
            let (numbers, _) = body.split_once(&mark)?.1.split_once(';')?;
            let (signature, sizes) = numbers.split_once(' ')?;

            Some(Self {
                signature: signature.parse().ok()?,
                sizes: sizes.parse().ok()?,
                location: (Module::User(PtxText(ptx)), name),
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
    pub fn find<K: Kernel, F>(kernels: &[Self]) -> Result<Entry<K>> {
        Self::find_named(kernels, type_name::<F>())
    }

    fn find_named<K: Kernel>(kernels: &[Self], name: &'static str) -> Result<Entry<K>> {
        let wanted = signature(type_name::<K>());
        let found = kernels.iter().find(|kernel| kernel.signature == wanted);
        let kernel = found.ok_or(Error::MissingKernels { name })?;
        if kernel.sizes != K::SIZES {
            let reason =
                format!("the PTX was compiled when `{name}`, or its state, had other fields");
            return Err(Error::StaleKernels { reason });
        }
        Ok(Entry(kernel.location, PhantomData))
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

    #[derive(Clone, Copy)]
    struct Arguments<T>(T);

    impl<T: Copy + 'static> Kernel for Arguments<T> {
        const STATE_BYTES: usize = 1;

        unsafe fn run(self) {}
    }

    #[test]
    fn a_kernel_is_found_only_for_its_own_arguments() {
        fn kernel<T>(name: &str, sizes: u64) -> String {
            let signature = signature(type_name::<Arguments<T>>());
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
            UserKernel::find::<Arguments<T>, T>(kernels).map(|entry| entry.0.1)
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
