//! What `pairs` found, as lines, as JSON and as a table.

use std::io;

use serde_json::json;
use tuplewise::Backend;
use tuplewise::io::{Destination, Shape, TableWriter, Value};

use crate::failure::Result;
use crate::output::{Output, cannot_write, json_number, print_lines};
use crate::reducing::Reduction;

pub enum Answer<T> {
    Count(u64),
    /// Made from every term, and carried in f64.
    Total(f64),
    /// One term, in the type that it was computed in.
    Term(T),
    /// Its rows, and their labels.
    Pair((usize, usize), Option<[String; 2]>),
}

pub struct Results<T> {
    /// In the order asked for. Without enough pairs, some have no answer.
    pub answers: Vec<(Reduction, Option<Answer<T>>)>,
    pub pairs: u64,
    pub backend: Backend,
    pub seconds: f64,
}

impl<T: Value> Results<T> {
    pub fn deliver(&self, output: &Output) -> Result<()> {
        if let Some(file) = &output.file {
            self.write(file)
                .map_err(|error| cannot_write(file, &error))?;
        }
        if output.json {
            print_lines([self.json().to_string()])
        } else if output.file.is_none() {
            print_lines(self.lines())
        } else {
            Ok(())
        }
    }

    pub fn first_total_not_finite(&self) -> Option<(Reduction, f64)> {
        self.answers
            .iter()
            .find_map(|(reduction, answer)| match answer {
                Some(Answer::Total(value)) if !value.is_finite() => Some((*reduction, *value)),
                _ => None,
            })
    }

    fn lines(&self) -> impl Iterator<Item = String> {
        self.answers.iter().map(|(reduction, answer)| match answer {
            Some(Answer::Count(count)) => format!("{reduction} {count}"),
            Some(Answer::Total(value)) => format!("{reduction} {}", value.to_text()),
            Some(Answer::Term(value)) => format!("{reduction} {}", value.to_text()),
            Some(Answer::Pair((i, j), _)) => format!("{reduction} {i} {j}"),
            None => format!("{reduction} null"),
        })
    }

    fn json(&self) -> serde_json::Value {
        let device = self.backend.to_string();
        let mut object = json!({ "device": device, "seconds": self.seconds, "pairs": self.pairs });
        for (reduction, answer) in &self.answers {
            object[reduction.to_string()] = match *answer {
                Some(Answer::Count(count)) => json!(count),
                Some(Answer::Total(value)) => json_number(value),
                Some(Answer::Term(value)) => json_number(value),
                Some(Answer::Pair((i, j), _)) => json!([i, j]),
                None => json!(null),
            };
            if let Some(Answer::Pair(_, Some(labels))) = answer {
                object[format!("{reduction}_labels")] = json!(labels);
            }
        }
        object
    }

    /// A table holds one f64 a row, so a pair takes two rows, and no answer is NaN.
    fn write(&self, file: &Destination) -> io::Result<()> {
        let mut rows = Vec::new();
        for (reduction, answer) in &self.answers {
            let values = match *answer {
                Some(Answer::Count(count)) => [count as f64; 2],
                Some(Answer::Total(value)) => [value; 2],
                Some(Answer::Term(value)) => [value.to_f64(); 2],
                Some(Answer::Pair((i, j), _)) => [i as f64, j as f64],
                None => [f64::NAN; 2],
            };
            let is_pair = matches!(reduction, Reduction::Argmin | Reduction::Argmax);
            let endings: &[&str] = if is_pair { &["_i", "_j"] } else { &[""] };
            rows.extend(
                endings
                    .iter()
                    .map(|ending| format!("{reduction}{ending}"))
                    .zip(values),
            );
        }
        let mut writer = TableWriter::create(file, Shape::List(rows.len() as u64), None)?;
        for (name, value) in rows {
            writer.write_row(Some(name.as_bytes()), &[value])?;
        }
        writer.finish()
    }
}
