//! Assembles the PTX as the driver will, to see without a GPU what the kernels become.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use regex_lite::Regex;
use tuplewise::internal::{only_entry, pairs_kernel, with_options};
use tuplewise_gpu::arch::constant;
use tuplewise_gpu::ops::metric::MetricKind;
use tuplewise_gpu::ops::reduce::Statistics;
use tuplewise_gpu::schedule::pairs;
use tuplewise_gpu::terms::BuiltIn;

use crate::ptx::{OWN_TERM, path_of};
use crate::variants::{TUNED, Variant};
use crate::{output_of, variants};

pub fn check(only: &str) -> Result<()> {
    let mut jobs = variants::all()?;
    jobs.retain(|job| job.path.contains(only));
    let registers = jobs.par_iter().with_max_len(1).map(|job| {
        let registers = assemble(job).and_then(|it| it.registers(allowed_spill(job)));
        registers.with_context(|| format!("{job:?}"))
    });
    let most = registers
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .max()
        .unwrap_or_default();
    println!(
        "{} variants assemble within their limits on local memory, in at most {most} registers",
        jobs.len()
    );
    if path_of("pairs_f32").contains(only) {
        check_dead_branches_vanish()?;
    }
    Ok(())
}

/// In bytes.
fn allowed_spill(job: &Variant) -> u32 {
    let rescales_products = [
        constant::METRIC_KIND.set(MetricKind::INNER_PRODUCT.0),
        constant::NEEDS_RESCALING.set(true),
    ];
    // The first sums are kept while those that overflowed are taken again.
    if (rescales_products.iter()).all(|setting| job.options.constants.contains(setting)) {
        return 64;
    }
    let allowances = [
        // The sums of a wide `f64` gradient take 144 registers, which leaves a formula a few too few.
        ("formula_gradient_f64", 64),
        // The sums of 16 vectors take 128 registers, as do the slopes of a run on the tensor cores, or its sums and columns.
        ("times_f32", 64),
        ("times_f64", 64),
        ("tensor_backward", 128),
        // Each number has an exponent beside it, so wide points with every statistic pass 255 registers.
        ("slow_f32", 576),
        // Differences that are summed again at another scale keep that beside each sum. The products' loop has no spill.
        ("expanded_f32_70", 1024),
        ("expanded_f32_80", 1024),
        ("expanded_f64_70", 1024),
        ("expanded_f64_90", 1024),
    ];
    let found = allowances
        .into_iter()
        .find(|(module, _)| job.path == path_of(module));
    found.map_or(0, |(_, bytes)| bytes)
}

/// Of the built-in terms, only the Gaussian has an exponential, and each statistic shuffles its own words.
fn check_dead_branches_vanish() -> Result<()> {
    // Two halves, in each of seven steps, if they are all unrolled.
    const SHUFFLES_OF_A_SUM: usize = 14;
    let variant = pairs::Variant {
        width: 2,
        attributes: 0,
        weighted: false,
        statistics: Statistics::SUM,
    };
    let listings = BuiltIn::KINDS.map(|term| {
        assemble(&Variant::loaded(pairs_kernel::<f32>(variant, term, TUNED)))?.disassembly()
    });
    let listings = listings.collect::<Result<Vec<_>>>()?;
    let with = |instruction| {
        listings
            .iter()
            .filter(|listing| listing.contains(instruction))
            .count()
    };
    ensure!(
        with("MUFU.EX2") == 1,
        "the term's constant leaves other terms' code in the kernel"
    );
    ensure!(
        (listings.iter()).all(|listing| listing.matches("SHFL.").count() <= SHUFFLES_OF_A_SUM),
        "the statistics' constant leaves other statistics' code in the kernel"
    );
    println!("load-time constants remove the branches that are not taken");
    Ok(())
}

struct Assembled {
    folder: tempfile::TempDir,
    report: String,
}

fn assemble(variant: &Variant) -> Result<Assembled> {
    let Variant {
        path,
        options,
        capability: (major, minor),
    } = variant;
    let folder = tempfile::tempdir()?;
    let mut ptx = fs::read_to_string(path)?;
    if path == OWN_TERM {
        ptx = only_entry(&ptx, "pairs_f32_Probe");
    }
    fs::write(folder.path().join("in.ptx"), with_options(&ptx, options))?;
    let arguments = [
        "--verbose",
        "--gpu-name",
        &format!("sm_{major}{minor}"),
        "in.ptx",
        "--output-file",
        "out.cubin",
    ];
    let (_, report) = output_of(Command::new("ptxas").args(arguments).current_dir(&folder))?;
    Ok(Assembled { folder, report })
}

impl Assembled {
    fn registers(&self, allowed_spill: u32) -> Result<u32> {
        let most = |pattern| -> Result<u32> {
            let pattern = Regex::new(pattern)?;
            let numbers = pattern
                .captures_iter(&self.report)
                .filter_map(|found| found[1].parse().ok());
            numbers
                .max()
                .with_context(|| format!("ptxas said nothing like `{pattern}`"))
        };
        ensure!(
            most(r"(\d+) bytes (?:stack|spill)")? <= allowed_spill,
            "it uses local memory:\n{}",
            self.report
        );
        most(r"Used (\d+) registers")
    }

    fn disassembly(&self) -> Result<String> {
        Ok(output_of(
            Command::new("nvdisasm")
                .arg("out.cubin")
                .current_dir(&self.folder),
        )?
        .0)
    }
}
