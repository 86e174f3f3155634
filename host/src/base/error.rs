use std::fmt;

/// The result of a call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Each prints as a line that names the cause and, if there is one, the remedy. A
/// formula's also shows the place, in two more.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The data or an option is not something that the job can take.
    #[error("{reason}")]
    #[non_exhaustive]
    InvalidInput {
        /// What is wrong.
        reason: String,
    },

    /// A GPU was asked for, and none can be used.
    #[error("no usable GPU: {reason}")]
    #[non_exhaustive]
    NoGpu {
        /// Why, and what to do.
        reason: String,
    },

    /// The GPU or its driver failed during the call.
    #[error("the GPU failed: {reason}")]
    #[non_exhaustive]
    Gpu {
        /// What was being done, and the driver's words.
        reason: String,
    },

    /// A [`Formula`](crate::Formula) has a mistake at some place in its text.
    #[error("{problem}\n{}", Caret(.formula, *.place))]
    #[non_exhaustive]
    InvalidFormula {
        /// What is wrong.
        problem: String,
        /// The formula's text.
        formula: String,
        /// Where in it, in bytes.
        place: usize,
    },

    /// A job in `f32` needs a number that the type would turn into zero or infinity.
    #[error("{reason} is outside the range of f32; compute in f64")]
    #[non_exhaustive]
    OutOfRange {
        /// What the number is.
        reason: String,
    },

    /// A function of your own was to run on a GPU, and the device has no kernels for it.
    #[error(
        "no GPU kernels for `{name}`: give `Device::with_kernels` the crate that names it in \
         `pair_kernels!`, or in the like macro of this job"
    )]
    #[non_exhaustive]
    MissingKernels {
        /// The function's type.
        name: &'static str,
    },

    /// Kernels of your own were compiled for another version of this library, or of your types.
    #[error("{reason}: build it again")]
    #[non_exhaustive]
    StaleKernels {
        /// What differs.
        reason: String,
    },

    /// The job cannot run within [`Device::with_memory_limit`](crate::Device::with_memory_limit).
    #[error("this job needs at least {} of working memory, and the limit is {}", Size(*.needed), Size(*.limit))]
    #[non_exhaustive]
    MemoryLimit {
        /// The least limit that would do, in bytes.
        needed: u64,
        /// The limit, in bytes.
        limit: u64,
    },

    /// An allocation failed.
    #[error("out of memory on {backend}: could not allocate {}", Size(*.bytes))]
    #[non_exhaustive]
    OutOfMemory {
        /// Whose memory ran out.
        backend: crate::Backend,
        /// The size of the allocation.
        bytes: u64,
    },

    /// A result cannot be held whole. It can still be streamed, or computed a part at a time.
    #[error("the result has {} or more, which does not fit ({cause}); stream it in blocks, or ask for less of it", Size(*.bytes))]
    #[non_exhaustive]
    ResultTooLarge {
        /// Its size; or for a search, that of the part found so far.
        bytes: u128,
        /// The [`Error::MemoryLimit`] or [`Error::OutOfMemory`] that it met.
        cause: Box<Error>,
    },

    /// The progress callback stopped the job.
    #[error("the job was cancelled")]
    Cancelled,

    /// A callback of yours panicked, which ended the job.
    #[error("a callback panicked: {message}")]
    #[non_exhaustive]
    Panicked {
        /// The panic's own.
        message: String,
    },

    /// The job was spread across [`Ranks`](crate::Ranks), and failed on another.
    #[error("rank {rank}: {message}")]
    #[non_exhaustive]
    OtherRank {
        /// Its number.
        rank: usize,
        /// Its error, as that prints.
        message: String,
    },
}

impl Error {
    /// The error of a part of a job that was left the memory limit less these bytes, as the whole job's.
    pub(crate) fn besides(self, held_bytes: u64) -> Self {
        match self {
            Self::MemoryLimit { needed, limit } => Self::MemoryLimit {
                needed: needed.saturating_add(held_bytes),
                limit: limit + held_bytes,
            },
            error => error,
        }
    }

    pub(crate) fn invalid(reason: String) -> Self {
        Self::InvalidInput { reason }
    }

    pub(crate) fn no_gpu(reason: String) -> Self {
        Self::NoGpu { reason }
    }

    /// Blames a result of this size for a lack of memory.
    pub(crate) fn blaming_result(self, bytes: u128) -> Self {
        match self {
            Self::OutOfMemory { .. } | Self::MemoryLimit { .. } => Self::ResultTooLarge {
                bytes,
                cause: Box::new(self),
            },
            error => error,
        }
    }
}

/// Returns [`Error::InvalidInput`] with the formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::invalid(format!($($message)+)));
        }
    };
}
pub(crate) use require;

/// A number of bytes, as a message gives it.
pub struct Size<N>(pub N);

impl<N: Copy + Into<u128>> fmt::Display for Size<N> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let bytes = self.0.into();
        write!(formatter, "{bytes} bytes")?;
        // Rounded up, so that the figure will do as a limit.
        match bytes >> 20 {
            0 => Ok(()),
            1..10_240 => write!(formatter, " ({} MiB)", bytes.div_ceil(1 << 20)),
            _ => write!(formatter, " ({} GiB)", bytes.div_ceil(1 << 30)),
        }
    }
}

/// The part of a formula around a place, and a line that points at it.
struct Caret<'a>(&'a str, usize);

impl fmt::Display for Caret<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        const CONTEXT: usize = 48;
        let (before, after) = self.0.split_at_checked(self.1).unwrap_or((self.0, ""));
        let hidden = before.chars().count().saturating_sub(CONTEXT);
        let dots = |is_cut| if is_cut { "..." } else { "" };
        let before: String = dots(hidden > 0)
            .chars()
            .chain(before.chars().skip(hidden))
            .collect();
        let shown = before.chars().chain(after.chars().take(CONTEXT));
        let shown: String = shown
            .map(|letter| if letter.is_control() { ' ' } else { letter })
            .collect();
        let (end, indent) = (
            dots(after.chars().nth(CONTEXT).is_some()),
            before.chars().count(),
        );
        write!(formatter, "  {shown}{end}\n  {:indent$}^", "")
    }
}
