//! The commands that read a whole project, on 3,000 root modules with a warm cache. The servers are on loopback.

use std::collections::BTreeSet;
use std::fmt::Write;

use tofumirror_testkit::{Module, Origin, Registry, Sandbox};

use crate::measure::{Cost, measure, sandbox};
use crate::sets::{origin_with, tiny};

const ROOTS: usize = 3000;
const PROVIDERS: usize = 47;
const MODULES: usize = 31;
const REPOSITORIES: usize = 11;
const RUNS: usize = 5;

pub(crate) fn run() {
    let (origin, _) = origin_with(&tiny(PROVIDERS, 1));
    let (registry, sandbox) = (Registry::start(), sandbox(origin.address()));
    release(&origin, &sandbox, "1.0.0");
    write_roots(&origin, &sandbox);
    sandbox.write("tofumirror.hcl", format!("to = \"{}\"\n", registry.store("mirror")));
    sandbox.sh("./tofumirror publish --quiet && ./tofumirror lock --quiet && sync").success();
    release(&origin, &sandbox, "1.1.0");

    println!("\n| Command, on {ROOTS} root modules | Median of {RUNS} runs |\n|---|---|");
    let commands = [
        "lock",
        "lock --check",
        "lock --upstream",
        "check",
        "why fleet/tiny1",
        "outdated",
        "upgrade fleet/net1/aws --dry-run",
    ];
    for command in commands {
        let mut costs: Vec<Cost> =
            (0..RUNS).map(|_| measure(&sandbox, &format!("./tofumirror {command} >result"))).collect();
        costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        println!("| `{command}` | {} |", costs[RUNS / 2]);
    }

    origin.traffic().reset();
    let report = sandbox.sh("./tofumirror outdated --json").success();
    assert_eq!(report.column("address").len(), MODULES + REPOSITORIES);
    let requests = origin.traffic().requests();
    let count = |fragment: &str| requests.iter().filter(|it| it.path.contains(fragment)).count();
    let distinct: BTreeSet<_> = requests.iter().map(|it| &it.path).collect();
    println!(
        "\n`outdated` made {} requests to the origins, for {} distinct paths: {} for {PROVIDERS} providers, {} for {MODULES} \
         modules, and {} for {REPOSITORIES} git repositories.",
        requests.len(),
        distinct.len(),
        count("/providers/"),
        count("/modules/"),
        count("/git/"),
    );
}

/// Each registry module requires a provider, and each but the first calls the first.
fn release(origin: &Origin, sandbox: &Sandbox, version: &str) {
    for number in 0..MODULES {
        let mut text = format!(
            "terraform {{\n  required_providers {{\n    it = {{ source = \"fleet/tiny{number}\" }}\n  }}\n}}\n"
        );
        if number > 0 {
            text += &call("base", "fleet/net0/aws");
        }
        origin.add_module(&Module::new(&format!("fleet/net{number}/aws"), version).file("main.tf", &text));
    }
    for number in 0..REPOSITORIES {
        let folder = origin.repositories().join(format!("dns{number}.git"));
        let commit = "git add .; git -c user.name=Bench -c user.email=bench@example.com commit -qm Release";
        let script = format!(
            "git init -q '{0}'; cd '{0}'; echo '# {version}' >main.tf; {commit}; git tag v{version}",
            folder.display()
        );
        sandbox.sh(&script).success();
    }
}

/// Each has two providers of its own, a registry module and a git module.
fn write_roots(origin: &Origin, sandbox: &Sandbox) {
    for number in 0..ROOTS {
        let folder = format!("stacks/team{}/root{number}", number % 60);
        let sources = [number, number / 7].map(|it| format!("fleet/tiny{}", it % PROVIDERS));
        let sources: BTreeSet<_> = sources.iter().map(|source| (source.as_str(), "~> 1.0")).collect();
        sandbox.require(&folder, &Vec::from_iter(sources));
        let mut text = call("net", &format!("fleet/net{}/aws", number % MODULES));
        let url = origin.url(&format!("/git/dns{}.git", number % REPOSITORIES));
        writeln!(text, "module \"dns\" {{\n  source = \"git::{url}?ref=v1.0.0\"\n}}").unwrap();
        sandbox.write(&format!("{folder}/main.tf"), text);
    }
}

fn call(name: &str, source: &str) -> String {
    format!("module \"{name}\" {{\n  source  = \"{source}\"\n  version = \"~> 1.0\"\n}}\n")
}
