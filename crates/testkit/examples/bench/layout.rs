//! How the cost of writing tags to a layout grows with their number. Everything is on the local disk, and synced.

use crate::measure::{measure, sandbox};
use crate::sets::{origin_with, requirements, tiny};

const PROVIDERS: usize = 100;
const VERSIONS: usize = 100;

pub(crate) fn run() {
    let set = tiny(PROVIDERS, VERSIONS);
    let (origin, _) = origin_with(&set);
    let sandbox = sandbox(origin.address());
    let count = |layout: &str| {
        let report = sandbox.sh(&format!("./tofumirror list --json --from {layout}")).success().json();
        report["items"].as_array().unwrap().len()
    };
    println!("\n| Work | tofumirror |\n|---|---|");
    for versions in [500, 5000, set.len()] {
        sandbox.require("set", &requirements(&set[..versions]));
        sandbox.sh(&format!("./tofumirror export set --quiet --output {versions}.tar && sync")).success();
        let cost = measure(&sandbox, &format!("./tofumirror import {versions}.tar --to ./{versions}"));
        assert_eq!(count(&format!("./{versions}")), versions);
        println!("| `import` of {versions} versions into a new layout | {cost} |");
    }
    // The oldest version of all providers but one is left out.
    let (layout, kept) = (format!("./{}", set.len()), &set[PROVIDERS - 1..]);
    sandbox.require("set", &requirements(kept));
    let cost = measure(&sandbox, &format!("./tofumirror prune set --keep 0 --yes --from {layout}"));
    assert_eq!(count(&layout), kept.len());
    println!("| `prune` of {} versions from those {} | {cost} |", set.len() - kept.len(), set.len());
}
