mod accuracy;
mod large;
mod matrix;
mod periodic;
mod refusals;
mod shapes;
mod special_values;
mod streaming;
