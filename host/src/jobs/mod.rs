//! A folder for each job: its API in `mod`, its checks in `problem`, and its schedules in `cpu` and `gpu`.

pub(crate) mod columns;
pub(crate) mod distances;
pub(crate) mod histogram;
pub(crate) mod neighbors;
pub(crate) mod pairs;
pub(crate) mod product;
pub(crate) mod unique;
