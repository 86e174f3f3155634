//! Tables, the [`Device`](crate::Device) that jobs run on, and where an array lives.

#[cfg(feature = "cuda")]
pub(crate) mod borrowed;
pub(crate) mod device;
pub(crate) mod findings;
pub(crate) mod growing;
#[cfg(feature = "cuda")]
mod interop;
pub(crate) mod mask;
pub(crate) mod piece;
pub(crate) mod place;
pub(crate) mod ranks;
pub(crate) mod resident;
pub(crate) mod table;
