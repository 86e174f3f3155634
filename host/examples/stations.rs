//! Summarises a million made-up weather readings: all of them at once, then station by station.
//!
//! ```sh
//! cargo run --release --example stations
//! ```

use tuplewise::Device;
use tuplewise::reductions::{ArgMax, Count, Max, Mean, Std, Sum};

const READINGS: usize = 1_000_000;

fn main() -> tuplewise::Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let stations: Vec<u16> = (0..READINGS).map(|_| random.u16(101..106)).collect();
    let temperatures: Vec<f32> = (stations.iter())
        .map(|station| f32::from(station - 100) * 3.0 + 20.0 * (random.f32() - 0.5))
        .collect();
    let rain: Vec<u8> = (0..READINGS).map(|_| random.u8(..40)).collect();

    let device = Device::auto();
    let readings = (&temperatures, &rain);
    let (sum, max, argmax) = device.columns(readings).reduce((Sum, Max, ArgMax))?;
    println!("{} mm of rain in all", sum.1);
    if let (Some(hottest), Some(row)) = (max.0, argmax.0) {
        println!("hottest: {hottest:.1} C, at station {}", stations[row]);
    }

    let by_station = device.columns(readings).by(&stations).sorted();
    let found = by_station.reduce((Count, Mean, Std, Sum))?;
    let ((counts, _), (means, _), (spreads, _), (_, rain)) = found.values;
    println!("station  readings   mean  spread  rain");
    for (group, station) in found.keys.into_vec()?.into_iter().enumerate() {
        let [mean, spread] = [means[group], spreads[group]].map(|it| it.unwrap_or(f64::NAN));
        let (count, rain) = (counts[group], rain[group]);
        println!("{station:7} {count:9} {mean:6.2} {spread:7.2}  {rain}");
    }
    Ok(())
}
