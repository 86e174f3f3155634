use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::toolchain::TESTED_VERSION;

/// Why a crate was not compiled. `Debug` prints the message too, as `main` and `unwrap` show that.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The compiler is older than the one that kernels are tested with.
    #[error(
        "kernels need Rust {TESTED_VERSION} or later, but this is `{version}`; \
         put `channel = \"{TESTED_VERSION}.0\"` under `[toolchain]` in rust-toolchain.toml"
    )]
    #[non_exhaustive]
    UntestedCompiler {
        /// What `rustc --version` printed.
        version: String,
    },

    /// The standard library's source is not installed.
    #[error("kernels need the standard library's source, which is not in {}; run `rustup component add rust-src`", .folder.display())]
    #[non_exhaustive]
    MissingRustSrc {
        /// Where it should be.
        folder: PathBuf,
    },

    /// The crate has errors, which were printed to standard error.
    #[error("the crate in {} did not compile for the GPU; see the errors above. It, and all that it depends on, must be `no_std`", .folder.display())]
    #[non_exhaustive]
    Compile {
        /// The crate's folder.
        folder: PathBuf,
    },

    /// The crate compiled, but not to something that can be launched.
    #[error("{reason}")]
    #[non_exhaustive]
    Unusable {
        /// What is wrong with its PTX.
        reason: String,
    },

    /// A file or a program could not be used.
    #[error("cannot {action} {}: {cause}", .path.display())]
    #[non_exhaustive]
    Io {
        /// What was tried.
        action: &'static str,
        /// What it was tried on.
        path: PathBuf,
        /// The system's reason.
        cause: io::Error,
    },
}

impl Error {
    pub(crate) fn io(
        action: &'static str,
        path: impl AsRef<Path>,
    ) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io {
            action,
            path: path.as_ref().into(),
            cause,
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
