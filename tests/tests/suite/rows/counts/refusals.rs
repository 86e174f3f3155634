//! Axes and kinds that make no histogram.

use tuplewise::{Device, Formula, LineOfSight, Metric, Quantity};

use super::request::linear;
use crate::pairs::refusals::assert_refused;

#[test]
fn each_mistake_is_named() {
    let (device, points) = (Device::cpu(), [[0.0, 1.0, 2.0], [1.0, 1.0, 1.0]]);
    let (few, many) = (linear(2, 0.0, 0.4), linear(5000, 0.0, 1.0));
    let (job, formula) = (
        || device.histogram(&points, &few),
        Formula::new("q_i").unwrap(),
    );
    let (line, labels) = (
        Vec::from_iter((0..1025).map(f64::from)),
        Vec::from_iter(0..1025),
    );
    let in_a_box = || job().periodic(&[1.0]);
    for (job, cause) in [
        (
            job()
                .axis(Quantity::R, &few)
                .axis(Quantity::R, &few)
                .axis(Quantity::R, &few),
            "up to 3 axes",
        ),
        (
            job()
                .axis(Quantity::Mu, &many)
                .axis(Quantity::R, &linear(7000, 0.0, 1.0)),
            "70000000 cells",
        ),
        (
            job()
                .axis(Quantity::Mu, &many)
                .axis(Quantity::R, &many)
                .kinds(&[1, 2]),
            "for each of 3 pairs of kinds",
        ),
        (
            job().metric(Metric::Cosine).axis(Quantity::R, &few),
            "cosine is neither",
        ),
        (
            job().quantity(Quantity::Mu).attributes(&[1.0, 2.0]),
            "mu reads no attributes",
        ),
        (
            device
                .histogram(&[[1.0, 2.0]], &few)
                .quantity(Quantity::Theta),
            "x, y and z, and these have 2",
        ),
        (in_a_box().quantity(Quantity::Theta), "angle at the origin"),
        (
            in_a_box()
                .quantity(Quantity::Mu)
                .line_of_sight(LineOfSight::Midpoint),
            "take z",
        ),
        (
            in_a_box().axis(Quantity::Mu, &few).every_image(),
            "not by euclidean and mu",
        ),
        (job().cutoff(0.0), "above 0"),
        (job().cutoff(f64::NAN), "above 0"),
        (
            job().metric(Metric::Cosine).cutoff(1.0),
            "does not go with cosine",
        ),
        (job().kinds(&[1, 2, 3]), "3 kinds for 2 points"),
        (job().kinds(&[[1, 2], [3, 4]]), "one column"),
        (job().other_kinds(&[1, 2]), "no other set"),
        (
            device.histogram(&line, &few).kinds(&labels),
            "1025 different values",
        ),
    ] {
        assert_refused(job.run(), cause);
    }
    let unknown = job().axis(&formula, &few).run().unwrap_err().to_string();
    assert!(unknown.contains("`q_i` is no variable"), "{unknown}");
    for job in [
        in_a_box().axis(Quantity::Mu, &few),
        in_a_box().quantity(Quantity::RPar),
        in_a_box().cutoff(0.3),
    ] {
        assert_refused(
            job.run().unwrap().radial_distribution(),
            "Euclidean distance alone",
        );
    }
}

#[test]
fn names_are_read_in_any_case() {
    let named = |name| Quantity::named(name).map(|it| it.to_string());
    assert_eq!(named("R_Perp").as_deref(), Some("r-perp"));
    assert_eq!(named("r - 1"), None);
    assert_eq!(
        "MidPoint".parse::<LineOfSight>().unwrap(),
        LineOfSight::Midpoint
    );
    assert_refused("x".parse::<LineOfSight>(), "`z` or `midpoint`");
}
