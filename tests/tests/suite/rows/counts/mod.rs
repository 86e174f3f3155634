//! Counts on several axes and by kind.

mod axes;
mod edges;
mod kinds;
mod refusals;
mod request;
