//! The ways in which a set crosses the link, each with tofumirror and with the usual alternative.

use std::collections::BTreeSet;

use tofumirror_testkit::{Origin, Registry, Sandbox};

use crate::link::Link;
use crate::measure::{Cost, measure, sandbox};
use crate::sets::{PLATFORMS, Provider, requirements, suits_tofu};

/// Runs a command for each `ADDRESS:VERSION`, which it names as `{}`, eight at a time.
const FOR_EACH: &str = "xargs -P 8 -I {} <versions.txt";

pub(crate) struct Move {
    pub(crate) name: &'static str,
    pub(crate) peer: &'static str,
    /// Shell commands, for tofumirror and for the peer. `$FROM` is a store that has the set.
    commands: [&'static str; 2],
    result: Outcome,
}

/// Where the set must be afterwards. For a registry, that is `$TO`.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    NewRegistry,
    NewPath,
    Unchanged,
    Disk,
    Installed,
}

const PUBLISH: [&str; 2] = ["./tofumirror publish --to $TO", "$FOR_EACH bash with-oras.sh $TO {}"];
const COPY: [&str; 2] = ["./tofumirror publish --from $FROM --to $TO", "$FOR_EACH crane copy $FROM/{} $TO/{}"];
const EXPORT: [&str; 2] =
    ["./tofumirror export --from $FROM --output bundle.tar", "$FOR_EACH crane pull --format oci $FROM/{} pulled/{}"];
const INIT: [&str; 2] = ["./tofumirror exec --from $FROM tofu init", "tofu init"];

pub(crate) const MOVES: [Move; 6] = [
    Move { name: "publish", peer: "tofu and oras", commands: PUBLISH, result: Outcome::NewRegistry },
    Move { name: "rerun", peer: "tofu and oras", commands: PUBLISH, result: Outcome::Unchanged },
    Move { name: "promote", peer: "crane", commands: COPY, result: Outcome::NewRegistry },
    Move { name: "retag", peer: "crane", commands: COPY, result: Outcome::NewPath },
    Move { name: "export", peer: "crane", commands: EXPORT, result: Outcome::Disk },
    Move { name: "init", peer: "`oci_mirror`", commands: INIT, result: Outcome::Installed },
];

pub(crate) struct Course<'a> {
    origin: &'a Origin,
    set: &'a [Provider],
    /// Has the set as the source, which is also the destination of a rerun.
    registry: Registry,
}

impl<'a> Course<'a> {
    pub(crate) fn new(origin: &'a Origin, set: &'a [Provider]) -> Self {
        let (registry, sandbox) = (Registry::start(), sandbox(origin.address()));
        sandbox.require(".", &requirements(set));
        sandbox.sh(&format!("./tofumirror publish --quiet --to {}", registry.store("source"))).success();
        Self { origin, set, registry }
    }

    /// The costs of tofumirror and of the peer. `None` if it cannot be done with this set.
    pub(crate) fn run(&self, next: &Move) -> Option<[Cost; 2]> {
        let time = || [self.time(next, "ours", next.commands[0]), self.time(next, "peer", next.commands[1])];
        (next.result != Outcome::Installed || suits_tofu(self.set)).then(time)
    }

    /// Runs on a machine with nothing cached.
    fn time(&self, next: &Move, side: &str, command: &str) -> Cost {
        eprintln!("Running {}: {command}", next.name);
        let (link, new) = (Link::new(), (next.result == Outcome::NewRegistry).then(Registry::start));
        let across = |registry: &Registry| format!("localhost:{}", link.to(registry.address()).port());
        let prefix = if next.result == Outcome::Unchanged { "source" } else { side };
        let host = across(&self.registry);
        let (from, to) = (format!("{host}/source"), format!("{}/{prefix}", new.as_ref().map_or(host, across)));

        let sandbox = sandbox(link.to(self.origin.address()));
        sandbox.require(".", &requirements(self.set));
        let versions: Vec<_> = self.set.iter().map(|it| format!("{}:{}", it.address, it.version)).collect();
        sandbox.write("versions.txt", versions.join("\n"));
        sandbox.write("with-oras.sh", include_str!("with-oras.sh"));
        if next.result == Outcome::Installed && side == "peer" {
            sandbox.use_mirror(&from);
        }
        let cost =
            measure(&sandbox, &command.replace("$FOR_EACH", FOR_EACH).replace("$FROM", &from).replace("$TO", &to));

        // A time counts only for a job that did the work.
        match next.result {
            Outcome::NewRegistry | Outcome::NewPath | Outcome::Unchanged => {
                self.assert_in_registry(new.as_ref().unwrap_or(&self.registry), prefix);
            }
            Outcome::Disk if side == "ours" => {
                let report = sandbox.sh("./tofumirror verify --deep --json --from bundle.tar").success().json();
                assert_eq!(report["items"].as_array().map(Vec::len), Some(self.set.len()));
            }
            Outcome::Disk => {
                self.assert_files(&sandbox, |it| format!("pulled/{}:{}/index.json", it.address, it.version));
            }
            Outcome::Installed => {
                self.assert_files(&sandbox, |it| format!(".terraform/providers/registry.opentofu.org/{}", it.address));
            }
        }
        cost
    }

    fn assert_in_registry(&self, registry: &Registry, prefix: &str) {
        let repository = |provider: &Provider| format!("{prefix}/{}", provider.address);
        for provider in self.set {
            assert_eq!(registry.platforms(&repository(provider), &provider.version), PLATFORMS);
        }
        self.set.iter().map(repository).collect::<BTreeSet<_>>().iter().for_each(|it| registry.assert_whole(it));
    }

    fn assert_files(&self, sandbox: &Sandbox, path: impl Fn(&Provider) -> String) {
        for path in self.set.iter().map(path) {
            assert!(sandbox.path(&path).exists(), "{path} is missing");
        }
    }
}
