//! The kernels that pick neighbours from a block of stored distances.

mod nearest;
mod within;

pub use nearest::Least;
pub use within::{CELLS_IN_A_BLOCK, FlagBelow, Gather};

super::modules! {
    "selection" {
        "least_f32": Least<f32>,
        "least_f64": Least<f64>,
        "flag_below_f32": FlagBelow<f32>,
        "flag_below_f64": FlagBelow<f64>,
        "gather_f32": Gather<f32>,
        "gather_f64": Gather<f64>,
    }
}
