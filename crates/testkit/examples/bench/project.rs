//! Every command, in the order in which a team meets them, on a small project and on a very large one.

use crate::measure::{Cost, measure};
use crate::mixed::{Mixed, SIZES};
use crate::{link, routes};

/// Each is a label and a script. A command that fails ends the benchmark, and later ones use what earlier ones have made.
const ROLLOUT: [(&str, &str); 24] = [
    ("init", "$TM init $REGISTRY/mirror; sed -i /^platforms/d tofumirror.hcl; cat ~/tofu.hcl >>tofumirror.hcl"),
    ("publish, first", "$TM publish"),
    ("lock, first", "$TM lock"),
    ("publish", "$TM publish"),
    ("publish, empty cache", "$COLD publish"),
    ("lock", "$TM lock"),
    ("lock --check, empty cache", "$COLD lock --check --trust-mirror"),
    ("check", "$TM check"),
    ("check, empty cache", "$COLD check"),
    ("exec tofu init", "cd stacks/team0/root0; $TM exec tofu init"),
    ("doctor", "$TM doctor"),
    ("config", "$TM config"),
    ("list", "$TM list"),
    ("why", "$TM why fleet/tiny1"),
    ("verify", "$TM verify"),
    ("verify --deep --upstream", "$TM verify --deep --upstream"),
    ("sbom", "$TM sbom"),
    ("build", "$TM build"),
    ("export", "$TM export --output ~/all.tar"),
    ("import", "$TM import ~/all.tar --to $REGISTRY/inside"),
    ("install tofu", "$TM install tofu --output ~/bin"),
    ("release module", "$TM release module tf.example.com/acme/net/aws 1.0.0 stacks/team0/root0 --to ~/own"),
    ("shim install", "$TM shim install"),
    ("completions", "$TM completions bash"),
];
/// For when the origins have newer versions.
const UPKEEP: [(&str, &str); 6] = [
    ("outdated", "$TM outdated"),
    ("upgrade, one provider", "$TM upgrade fleet/tiny1"),
    ("upgrade, all", "$TM upgrade"),
    ("publish, upgraded", "$TM publish"),
    ("prune", "$TM prune --keep 0 --yes"),
    ("trim", "$TM trim --max-size 0"),
];

pub(crate) fn run() {
    let (commands, routes): (Vec<_>, Vec<_>) = SIZES.map(|size| time(&Mixed::new(size))).into_iter().unzip();
    let [small, large] = SIZES.map(|size| size.roots);
    println!("\n{}\n\n| Command | {small} root modules | {large} |\n|---|---|---|", link::DESCRIPTION);
    for (row, (label, _)) in ROLLOUT.iter().chain(&UPKEEP).enumerate() {
        println!("| {label} | {} | {} |", commands[0][row], commands[1][row]);
    }
    println!("\n| Route of `serve`: first, then median | {small} root modules | {large} |\n|---|---|---|");
    for (small, large) in routes[0].iter().zip(&routes[1]) {
        println!("| {} | {small} | {large} |", small.label);
    }
}

fn time(mixed: &Mixed) -> (Vec<Cost>, Vec<routes::Timing>) {
    let sandbox = &mixed.sandbox;
    let variables = format!(
        "set -e; REGISTRY={}; TM=$PWD/tofumirror; COLD=\"env XDG_CACHE_HOME=$(mktemp -d) $TM\"",
        mixed.registry
    );
    let run = |(label, script): &(&str, &str)| {
        let cost = measure(sandbox, &format!("{variables}; exec >~/result; {script}"));
        eprintln!("{label}: {cost}");
        cost
    };
    sandbox.write("~/tofu.hcl", mixed.tofu_block());
    let mut costs: Vec<_> = ROLLOUT.iter().map(run).collect();
    let routes = routes::time(sandbox);
    mixed.release("1.3.0");
    costs.extend(UPKEEP.iter().map(run));
    (costs, routes)
}
