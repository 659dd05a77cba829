//! `init` as it is run every day, each time beside the fastest way without tofumirror.

use std::fmt::Write;

use tofumirror_testkit::{Archive, Module, Origin, Registry, Sandbox};

use crate::link::Link;
use crate::measure::{Cost, measure, sandbox};
use crate::sets::{Provider, requirements};

const MODULES: usize = 50;
const PROVIDERS: &str = "find -L roots -type f -name 'terraform-provider-*'";

pub(crate) struct Daily {
    pub(crate) name: &'static str,
    pub(crate) peer: &'static str,
    program: &'static str,
    /// A script that makes the root modules in `roots` from the templates. It may warm the machine with `$RUN`.
    prepare: &'static str,
    /// The command that is timed. For tofumirror, it is run through `exec`.
    command: &'static str,
    source: Source,
}

/// Where the peer installs from.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    /// `oci_mirror`, with a plugin cache.
    Mirror,
    /// The origin, with a plugin cache.
    Origin,
    /// The origin, through Terragrunt's provider cache.
    ProviderCache,
}

const ONE_ROOT: &str = "tofu -chdir=roots/1 init";

pub(crate) const DAILY: [Daily; 6] = [
    Daily {
        name: "next",
        peer: "a warm plugin cache",
        program: "tofu",
        prepare: "cp -r locked roots/1; $RUN tofu -chdir=locked init",
        command: ONE_ROOT,
        source: Source::Mirror,
    },
    Daily {
        name: "unlocked",
        peer: "a warm plugin cache",
        program: "tofu",
        prepare: "cp -r set roots/1; $RUN tofu -chdir=locked init",
        command: ONE_ROOT,
        source: Source::Mirror,
    },
    Daily {
        name: "terraform",
        peer: "a warm plugin cache",
        program: "terraform",
        prepare: "cp -r locked roots/1; $RUN terraform -chdir=locked init",
        command: "terraform -chdir=roots/1 init",
        source: Source::Origin,
    },
    Daily {
        name: "runner",
        peer: "a plugin cache",
        program: "tofu",
        prepare: "for n in $(seq 8); do cp -r locked roots/$n; done; seq 8 >numbers",
        command: "xargs -P 4 -I {} tofu -chdir=roots/{} init <numbers",
        source: Source::Mirror,
    },
    Daily {
        name: "units",
        peer: "Terragrunt's provider cache",
        program: "tofu",
        prepare: "for n in $(seq 8); do cp -r unit roots/$n; touch roots/$n/terragrunt.hcl; done",
        command: "terragrunt run --all --non-interactive --parallelism 4 --working-dir roots init",
        source: Source::ProviderCache,
    },
    Daily {
        name: "modules",
        peer: "the origin",
        program: "tofu",
        prepare: "cp -r calls roots/1",
        command: ONE_ROOT,
        source: Source::Origin,
    },
];

pub(crate) struct Workplace<'a> {
    origin: &'a Origin,
    set: &'a [Provider],
    registry: Registry,
    /// Has the folders that the root modules are copied from, with a locked one for each program.
    templates: Sandbox,
}

impl<'a> Workplace<'a> {
    pub(crate) fn new(origin: &'a Origin, set: &'a [Provider]) -> Self {
        let (registry, templates, mut calls) = (Registry::start(), sandbox(origin.address()), String::new());
        for number in 0..MODULES {
            let source = format!("fleet/part{number}/aws");
            let module = Module::new(&source, "1.0.0").in_header();
            // A location without a host leads the peer's download over the link too.
            let location =
                origin.add_module(&module.clone().file("main.tf", &format!("# {source}\n")).archive(Archive::Zip));
            origin.add_module(&module.location(&location.replace(&origin.url(""), "")));
            writeln!(calls, "module \"m{number}\" {{\n  source  = \"{source}\"\n  version = \"1.0.0\"\n}}").unwrap();
        }
        templates.write("calls/main.tf", calls);
        templates.require("set", &requirements(set));
        templates.require("unit", &of_unit(set));
        let script = "./tofumirror publish set calls --for both --platform linux_amd64 --to $STORE
            for it in tofu terraform; do cp -r set $it; ./tofumirror lock $it --for $it --from $STORE; done
            ./tofumirror lock unit --from $STORE";
        templates.sh(&format!("STORE={}\n{script}", registry.store("daily"))).success();
        Self { origin, set, registry, templates }
    }

    /// The costs of tofumirror and of the peer.
    pub(crate) fn run(&self, daily: &Daily) -> [Cost; 2] {
        [true, false].map(|is_ours| self.time(daily, is_ours))
    }

    fn time(&self, Daily { name, program, prepare, command, source, .. }: &Daily, is_ours: bool) -> Cost {
        let link = Link::new();
        let sandbox = sandbox(link.to(self.origin.address()));
        let store = format!("localhost:{}/daily", link.to(self.registry.address()).port());
        let run = match source {
            _ if is_ours => format!("./tofumirror exec --from {store} --"),
            Source::ProviderCache => "env TG_PROVIDER_CACHE=true".to_owned(),
            Source::Mirror | Source::Origin => format!("env TF_PLUGIN_CACHE_DIR={}", sandbox.path("plugins").display()),
        };
        if !is_ours && *source == Source::Mirror {
            sandbox.use_mirror(&store);
        }
        let from = self.templates.path("").display().to_string();
        let copy =
            format!("mkdir plugins roots; cp -r {from}/set {from}/unit {from}/calls .; cp -r {from}/{program} locked");
        sandbox.sh(&format!("RUN='{run}'\n{copy}\n{prepare}\nsync")).success();
        eprintln!("Running {name}: {run} {command}");
        let cost = measure(&sandbox, &format!("{run} {command}"));

        // A time counts only for a job that did the work.
        let count = |script: &str| sandbox.sh(script).success().stdout.lines().count();
        let (installed, each) = match *name {
            "modules" => (count("ls roots/*/.terraform/modules/*/main.tf"), MODULES),
            "units" => (count(PROVIDERS), of_unit(self.set).len()),
            _ => (count(PROVIDERS), self.set.len()),
        };
        assert_eq!(installed, each * count("ls roots"));
        cost
    }
}

/// Terragrunt's provider cache refuses to unpack a file as large as the AWS provider.
fn of_unit(set: &[Provider]) -> Vec<(&str, &str)> {
    requirements(set).into_iter().filter(|(address, _)| *address != "hashicorp/aws").collect()
}
