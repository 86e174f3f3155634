//! Every job in one form, for the tests of what all must do: on ranks, under strain, and under a sanitizer.

use std::ops::ControlFlow;

use equipment::Precision;
use fastrand::Rng;
use tuplewise::reductions::{ArgMin, Count, LogSumExp, Max, Sum, Var};
use tuplewise::terms::Distance;
use tuplewise::{
    Batch, Bins, By, Cell, Device, DistanceFunction, Error, Formula, Histogram, Mapped, Metric,
    Pairs, Progress, Quantity, Ranks, Result, Table,
};

/// What a job is given.
#[derive(Clone)]
pub struct Call<'a, T> {
    pub device: &'a Device,
    /// At least six points of [`points`], or a copy.
    pub points: Table<'a, T>,
    pub ranks: Option<&'a dyn Ranks>,
    pub progress: &'a (dyn Fn(Progress) -> ControlFlow<()> + Sync),
}

/// Its name, and a function that gives all of its results.
pub type Job<T> = (&'static str, fn(&Call<T>) -> Result<Vec<f64>>);

/// Rows of three, from 0 to 1. Each tenth is a copy of the first.
pub fn points<T: Precision>(count: usize) -> Vec<[T; 3]> {
    let mut random = Rng::with_seed(count as u64);
    let mut points = Vec::from_iter((0..count).map(|_| [(); 3].map(|()| T::nearest(random.f64()))));
    (0..count)
        .step_by(10)
        .for_each(|row| points[row] = points[0]);
    points
}

pub fn bits(values: Vec<f64>) -> Vec<u64> {
    values.into_iter().map(f64::to_bits).collect()
}

impl<'a, T: Precision> Call<'a, T> {
    pub fn new(device: &'a Device, points: impl Into<Table<'a, T>>) -> Self {
        Self {
            device,
            points: points.into(),
            ranks: None,
            progress: &|_| ControlFlow::Continue(()),
        }
    }

    fn spread<J>(&self, job: J, across: fn(J, &'a dyn Ranks) -> J) -> J {
        self.ranks.into_iter().fold(job, across)
    }

    pub fn pairs(&self) -> Pairs<'a, T> {
        let job = self.device.pairs(self.points.clone());
        self.spread(job.progress(self.progress), Pairs::across)
    }

    /// Ragged systems, of which one is empty, and a skewed cell for each.
    pub fn systems(&self) -> Result<(Batch, Cell)> {
        let (rows, skewed) = (
            self.points.rows(),
            [1.0, 0.0, 0.0, 1.4, 1.0, 0.0, -0.3, 0.4, 1.0],
        );
        let cells = [0.2, 1.0, 1.1, 1.3].map(|size| skewed.map(|value| value * size));
        Ok((
            Batch::from_sizes([2, 0, rows / 3, rows - rows / 3 - 2])?,
            Cell::new(cells.as_flattened(), 3)?,
        ))
    }

    /// The points' first coordinates, or a few of them.
    fn list(&self, most: usize) -> Result<Vec<T>> {
        let cells = self.points.clone().into_vec()?;
        Ok(cells.into_iter().step_by(3).take(most).collect())
    }

    /// With ties, NaNs, and rows that are left out.
    fn with_mapped<R>(&self, work: impl FnOnce(Mapped<T, T>) -> Result<R>) -> Result<R> {
        let list = self.list(self.points.rows().div_ceil(8).min(90))?;
        let named = |text| Formula::new(text).map(|formula| formula.columns(["a", "b", "c"]));
        let (test, value) = (named("a + b < 1.5")?, named("sqrt(a - 0.1) * b + c")?);
        let product = self
            .device
            .product([&list])
            .repeat(3)
            .progress(self.progress);
        let mapped = product.filter(&test).map(&value);
        work(
            self.ranks
                .into_iter()
                .fold(mapped, |job, ranks| job.across(ranks)),
        )
    }
}

fn widened<T: Precision>(values: impl IntoIterator<Item = T>) -> Vec<f64> {
    values.into_iter().map(Into::into).collect()
}

fn numbers(indices: impl IntoIterator<Item = usize>) -> impl Iterator<Item = f64> {
    indices.into_iter().map(|index| index as f64)
}

fn formula() -> Formula {
    Formula::new("exp(-r2) + r").unwrap()
}

fn total<T: Precision>(job: Pairs<T>) -> Result<Vec<f64>> {
    let (count, sum, var, nearest) = job.reduce(Distance, (Count, Sum, Var, ArgMin))?;
    let nearest = numbers(nearest.into_iter().flat_map(<[usize; 2]>::from));
    Ok([count as f64, sum]
        .into_iter()
        .chain(var)
        .chain(nearest)
        .collect())
}

fn gradient<T: Precision>(found: tuplewise::Gradient<T>) -> Result<Vec<f64>> {
    let totals = vec![found.sum, found.count as f64];
    Ok([totals, widened(found.derivatives.into_vec()?)].concat())
}

fn histogram<T: Precision>(call: &Call<T>, metric: impl DistanceFunction) -> Result<Vec<f64>> {
    let (bins, weights) = (Bins::linear(7, 0.0..=2.0)?, call.list(usize::MAX)?);
    let job = call.device.histogram(&call.points, &bins).metric(metric);
    let job = job.weights(&weights).progress(call.progress);
    let job = (call.ranks.into_iter()).fold(job, |job, ranks| job.across(ranks));
    let found = job.run_resident()?.download()?;
    let counts = found.counts.iter().map(|&count| count as f64);
    Ok(counts.chain(found.weights.unwrap()).collect())
}

fn on_axes<'a, T: Precision>(call: &Call<'a, T>, job: Histogram<'a, T>) -> Result<Vec<f64>> {
    let job =
        (call.ranks.into_iter()).fold(job.progress(call.progress), |job, ranks| job.across(ranks));
    Ok(job
        .run()?
        .counts
        .iter()
        .map(|&count| count as f64)
        .collect())
}

fn selection<T: Precision>(found: tuplewise::Selection<T, T>) -> Result<Vec<f64>> {
    let numbers = found.numbers.iter().map(|&number| number as f64).collect();
    Ok([
        numbers,
        widened(found.values),
        widened(found.rows.into_vec()?),
    ]
    .concat())
}

/// Those that ranks can share.
pub fn spread<T: Precision>() -> Vec<Job<T>> {
    vec![
        ("pairs", |call| total(call.pairs())),
        ("pairs in a box", |call| {
            total(call.pairs().periodic(&[1.0]))
        }),
        ("pairs with a cutoff", |call| {
            total(call.pairs().cutoff(0.2))
        }),
        ("pairs between", |call| {
            let (others, weights) = (points::<T>(77), call.list(usize::MAX)?);
            let job = call.device.pairs_between(&call.points, &others);
            let job = job.weights(&weights).progress(call.progress);
            total(
                call.ranks
                    .into_iter()
                    .fold(job, |job, ranks| job.across(ranks)),
            )
        }),
        ("a formula", |call| {
            Ok(vec![call.pairs().reduce(&formula(), Sum)?])
        }),
        ("sums per point", |call| {
            call.pairs().per_point().reduce(Distance, Sum)
        }),
        ("a formula per point", |call| {
            let each = call
                .pairs()
                .cutoff(0.3)
                .per_point()
                .reduce(&formula(), (Sum, Max))?;
            Ok(each
                .into_iter()
                .flat_map(|(sum, max)| [sum, max.map_or(-1.0, Into::into)])
                .collect())
        }),
        ("a metric", |call| {
            let total = call.pairs().reduce(Metric::Cosine, Sum)?;
            Ok(vec![total])
        }),
        ("a metric per point", |call| {
            call.pairs().per_point().reduce(Metric::SEuclidean, Sum)
        }),
        ("a gradient", |call| {
            gradient(call.pairs().gradient_resident(Distance)?)
        }),
        ("a formula's gradient", |call| {
            gradient(call.pairs().cutoff(0.3).gradient(&formula())?)
        }),
        ("a product with vectors", |call| {
            Ok(widened(
                call.pairs().times(Distance, &call.points)?.into_vec()?,
            ))
        }),
        ("a log-sum-exp", |call| {
            let (sum, log_sum) = call.pairs().reduce(&formula(), (Sum, LogSumExp))?;
            Ok(vec![sum, log_sum])
        }),
        ("a softmax and its backward pass", |call| {
            let (weights, term) = (call.list(usize::MAX)?, formula());
            let job = || call.pairs().weights(&weights).diagonal();
            let found = job().softmax_times(&term, &call.points)?;
            let pass = job().backward().times(&call.points, &call.points);
            let by = [By::Points, By::Weights, By::Vectors];
            let tables = pass.softmax(&found).derivatives(&term, &by)?;
            let cells = tables.into_iter().chain([found.means]).map(Table::into_vec);
            Ok(widened(cells.collect::<Result<Vec<_>>>()?.concat()))
        }),
        ("totals per system", |call| {
            let (batch, cells) = call.systems()?;
            let job = call.pairs().batch(&batch).cell(&cells).cutoff(0.3);
            job.per_system().reduce(Distance, Sum)
        }),
        ("a batch's virials", |call| {
            let (batch, cells) = call.systems()?;
            let job = call.pairs().batch(&batch).cell(&cells).cutoff(0.3);
            let found = job.virial().gradient(Distance)?;
            Ok([found.virial.clone(), gradient(found)?].concat())
        }),
        ("a histogram", |call| {
            let signed = |weight: T| T::nearest(weight.into() - 0.5);
            let weights = Vec::from_iter(call.list(usize::MAX)?.into_iter().map(signed));
            let job = call
                .device
                .histogram(&call.points, &Bins::linear(7, 0.0..=0.6)?);
            let job = job.weights(&weights).progress(call.progress);
            let found = call
                .ranks
                .into_iter()
                .fold(job, |job, ranks| job.across(ranks))
                .run()?;
            let counts = found.counts.iter().map(|&count| count as f64);
            Ok(counts.chain(found.weights.unwrap()).collect())
        }),
        ("a metric's histogram", |call| {
            histogram(call, Metric::Mahalanobis)
        }),
        ("a formula's histogram", |call| histogram(call, &formula())),
        ("a histogram of angles by kind", |call| {
            let kinds = Vec::from_iter((0..call.points.rows() as i64).map(|row| row % 3));
            on_axes(
                call,
                call.device
                    .histogram(&call.points, &Bins::linear(5, 0.0..=9.0)?)
                    .quantity(Quantity::Theta)
                    .kinds(&kinds),
            )
        }),
        ("a histogram on two axes", |call| {
            let bins = Bins::linear(4, 0.0..=0.4)?;
            let job = call
                .device
                .histogram(&call.points, &bins)
                .quantity(Quantity::RPerp);
            on_axes(call, job.axis(Quantity::RPar, &bins))
        }),
        ("a product's count", |call| {
            Ok(vec![call.with_mapped(|job| job.count())? as f64])
        }),
        ("a product's sum", |call| {
            let list = call.list(call.points.rows().min(1500))?;
            let value = Formula::new("a * b + 1")?.columns(["a", "b"]);
            let job = call
                .device
                .product([&list, &list])
                .progress(call.progress)
                .map(&value);
            let job = call
                .ranks
                .into_iter()
                .fold(job, |job, ranks| job.across(ranks));
            let (sum, var, best) = job.reduce((Sum, Var, ArgMin))?;
            Ok(vec![sum, var.unwrap(), best.unwrap() as f64])
        }),
        ("a product's least", |call| {
            selection(call.with_mapped(|job| job.smallest(9))?)
        }),
        ("a product's ranking", |call| {
            selection(call.with_mapped(|job| job.largest(1 << 20))?)
        }),
        ("a product's kept rows", |call| {
            selection(call.with_mapped(|job| job.run())?)
        }),
    ]
}

fn streamed<T: Precision>() -> Vec<Job<T>> {
    vec![
        ("streamed distances", |call| {
            let mut all = Vec::new();
            let job = call.device.distances(&call.points, &formula());
            job.progress(call.progress).stream(|block| {
                all.extend_from_slice(block.values());
                Ok::<(), Error>(())
            })?;
            Ok(widened(all))
        }),
        ("a streamed product", |call| {
            let (list, mut all) = (call.list(11)?, Vec::new());
            let job = call.device.product([&list]).repeat(2);
            job.progress(call.progress)
                .stream(|block| block.rows.into_vec().map(|rows| all.extend(rows)))?;
            Ok(widened(all))
        }),
    ]
}

pub fn all<T: Precision>() -> Vec<Job<T>> {
    let others: [Job<T>; _] = [
        ("square distances", |call| {
            let job = call.device.distances(&call.points, Metric::Euclidean);
            Ok(widened(
                job.square().progress(call.progress).run()?.into_vec(),
            ))
        }),
        ("wide distances", |call| {
            let job = call
                .device
                .distances(call.points.clone().transposed(), Metric::Euclidean);
            let first = job.progress(call.progress).run()?.into_vec();
            let job = call
                .device
                .distances(call.points.clone().transposed(), &formula());
            Ok(widened([first, job.run()?.into_vec()].concat()))
        }),
        ("a batch's list", |call| {
            let (batch, cells) = call.systems()?;
            let job = call.device.neighbors(&call.points, Metric::Euclidean);
            let job = job.batch(&batch).cell(&cells).shifts().vectors();
            let found = job.progress(call.progress).within(0.25)?;
            let shifts = found.shifts.into_iter().flatten().map(f64::from);
            let indices = numbers(found.pairs.into_flattened()).chain(shifts);
            Ok(indices.chain(widened(found.vectors.unwrap())).collect())
        }),
        ("the nearest", |call| {
            let job = call.device.neighbors(&call.points, Metric::Euclidean);
            let found = job.progress(call.progress).nearest(5)?;
            Ok(numbers(found.indices.into_vec()?)
                .chain(widened(found.distances.into_vec()?))
                .collect())
        }),
        ("those within", |call| {
            let job = call.device.neighbors(&call.points, Metric::Euclidean);
            let found = job.progress(call.progress).within(0.2)?;
            Ok(numbers(found.pairs.into_flattened())
                .chain(widened(found.distances))
                .collect())
        }),
        ("a product", |call| {
            let list = call.list(11)?;
            let job = call
                .device
                .product([&list])
                .repeat(3)
                .progress(call.progress);
            Ok(widened(job.run_resident()?.into_vec()?))
        }),
        ("unique rows", |call| {
            let job = call
                .device
                .unique(&call.points)
                .sorted()
                .with_index()
                .with_inverse();
            let found = job.with_counts().progress(call.progress).run()?;
            let lists = [found.index, found.inverse, found.counts]
                .into_iter()
                .flatten();
            Ok(numbers(lists.flatten())
                .chain(widened(found.rows.into_vec()?))
                .collect())
        }),
        ("columns", |call| {
            let job = call.device.columns(&call.points).progress(call.progress);
            Ok(job.reduce(Var)?.into_iter().flatten().collect())
        }),
        ("log-sum-exps of columns", |call| {
            let keys = Vec::from_iter((0..call.points.rows()).map(|row| row % 3));
            let job = || call.device.columns(&call.points).progress(call.progress);
            let groups = job().by(&keys).reduce(LogSumExp)?.values;
            Ok([job().reduce(LogSumExp)?, groups.concat()].concat())
        }),
        ("columns by key", |call| {
            let keys = Vec::from_iter((0..call.points.rows()).map(|row| u8::from(row % 7 == 0)));
            let job = call
                .device
                .columns(&call.points)
                .progress(call.progress)
                .by(&keys);
            Ok(job
                .reduce(Var)?
                .values
                .into_iter()
                .flatten()
                .flatten()
                .collect())
        }),
    ];
    [spread(), streamed(), others.into()].concat()
}
