//! The types that a table's cells can have, for code that chooses among them at run time.

use bytemuck::{Pod, Zeroable};

/// A type of cell: how its bits are read, and how many there are. `bool` counts as `u8`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct ElementType(u32);

impl ElementType {
    const SIGNED: u32 = 16;
    const FLOAT: u32 = 32;

    pub const F32: Self = Self(4 | Self::FLOAT);
    pub const F64: Self = Self(8 | Self::FLOAT);

    /// An integer of 1, 2, 4 or 8 bytes.
    pub const fn integer(bytes: usize, is_signed: bool) -> Self {
        Self(bytes as u32 | if is_signed { Self::SIGNED } else { 0 })
    }

    /// The type that has this [code](ElementType::code).
    #[inline(always)]
    pub const fn from_code(code: u32) -> Self {
        Self(code)
    }

    /// Its form as a load-time constant.
    pub const fn code(self) -> u32 {
        self.0
    }

    #[inline(always)]
    pub const fn bytes(self) -> u32 {
        self.0 % Self::SIGNED
    }

    #[inline(always)]
    pub const fn is_signed_integer(self) -> bool {
        self.0 & Self::SIGNED != 0
    }

    #[inline(always)]
    pub const fn is_float(self) -> bool {
        self.0 & Self::FLOAT != 0
    }
}
