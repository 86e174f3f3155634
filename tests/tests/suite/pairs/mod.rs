mod accuracy;
mod control;
mod large;
pub mod refusals;
mod repeatable;
mod shapes;
mod special_values;
