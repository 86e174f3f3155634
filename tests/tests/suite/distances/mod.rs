mod accuracy;
mod large;
mod matrix;
mod refusals;
mod shapes;
mod special_values;
mod streaming;
