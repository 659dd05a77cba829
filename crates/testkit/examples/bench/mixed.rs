//! A generated project like a real one: root modules of tofu and Terraform, Terragrunt units, and modules of every kind.

use std::fmt::Write;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tofumirror_testkit::{Module, Origin, Registry, Release, Sandbox, write_tofu_releases};

use crate::link::Link;
use crate::measure::sandbox;
use crate::sets::PLATFORMS;

const VERSIONS: [&str; 3] = ["1.0.0", "1.1.0", "1.2.0"];
const PROVIDER_SIZE: u64 = 500_000;

#[derive(Clone, Copy)]
pub(crate) struct Size {
    pub(crate) roots: usize,
    providers: usize,
    modules: usize,
    repositories: usize,
}

/// The largest of nine public infrastructure repositories has 174 root modules.
pub(crate) const SIZES: [Size; 2] = [
    Size { roots: 12, providers: 5, modules: 4, repositories: 2 },
    Size { roots: 2000, providers: 40, modules: 60, repositories: 30 },
];

/// The project is in the sandbox's working folder. Its origins and its registry are across the link.
pub(crate) struct Mixed {
    pub(crate) sandbox: Sandbox,
    /// The registry's host and port.
    pub(crate) registry: String,
    origin: Origin,
    size: Size,
    _servers: (Registry, Link),
}

impl Mixed {
    pub(crate) fn new(size: Size) -> Self {
        eprintln!("Generating {} root modules", size.roots);
        let (origin, registry, link) = (Origin::start(), Registry::start(), Link::new());
        let across = link.to(origin.address());
        let (sandbox, host) = (sandbox(across), format!("localhost:{}", link.to(registry.address()).port()));
        let rule =
            format!("[url \"https://localhost:{}/git/\"]\ninsteadOf = https://git.example.com/\n", across.port());
        sandbox.write("~/.gitconfig", rule + "[user]\nname = Bench\nemail = bench@example.com\n");
        let mixed = Self { sandbox, registry: host, origin, size, _servers: (registry, link) };
        for version in VERSIONS {
            mixed.release(version);
        }
        let mut random = StdRng::seed_from_u64(1);
        (0..size.roots).for_each(|number| mixed.write_root(number, &mut random));
        mixed
    }

    /// Gives everything at the origins another version.
    pub(crate) fn release(&self, version: &str) {
        let Size { providers, modules, repositories, .. } = self.size;
        for number in 0..providers {
            self.origin.add(&Release::new(&provider(number), version).platforms(&PLATFORMS).padding(PROVIDER_SIZE));
        }
        for number in 0..modules {
            let nested = if number % 3 == 1 { call("base", "fleet/net0/aws", "~> 1.0") } else { String::new() };
            let text = requires(&[(provider(number % providers), ">= 1.0")]) + &nested;
            self.origin.add_module(&Module::new(&format!("fleet/net{number}/aws"), version).file("main.tf", &text));
        }
        for number in 0..repositories {
            let folder = self.origin.repositories().join(format!("dns{number}.git"));
            let text = format!("# {version}\n{}", requires(&[(provider(number % providers), ">= 1.0")]));
            let script = format!(
                "git init -q \"$1\"; cd \"$1\"; cat >main.tf; git add .; git commit -qm Release; git tag v{version}"
            );
            self.sandbox.command("sh").arg("-euc").arg(script).arg("sh").arg(folder).stdin(text).run().success();
        }
    }

    /// The settings that mirror a stand-in for tofu itself.
    pub(crate) fn tofu_block(&self) -> String {
        write_tofu_releases(&self.origin.files().join("tofu"), Release::publisher(), &["1.11.5"], None);
        let (url, key) = (self.origin.url("/files/tofu"), Release::publisher().fingerprint());
        format!("tofu {{\n  versions = [\"1.11.5\"]\n  url = \"{url}\"\n  signing_keys = [\"{key}\"]\n}}\n")
    }

    /// The first is for tofu, and has the first of each kind at its newest version.
    fn write_root(&self, number: usize, random: &mut StdRng) {
        let (folder, size) = (format!("stacks/team{}/root{number}", number % 40), self.size);
        let mut pick = |count: usize| if number == 0 { 0 } else { random.gen_range(0..count) };
        let [range, tag] = [["~> 1.0", "1.0.0", "~> 1.1.0"], ["1.2.0", "1.1.0", "1.0.0"]];
        let git = format!("git::https://git.example.com/dns{}.git?ref=v{}", pick(size.repositories), tag[pick(3)]);
        if pick(7) == 6 {
            self.sandbox
                .write(&format!("{folder}/terragrunt.hcl"), format!("terraform {{\n  source = \"{git}\"\n}}\n"));
            return;
        }
        let first = pick(size.providers);
        let own: Vec<_> = (0..=pick(3)).map(|it| (provider((first + it) % size.providers), range[pick(3)])).collect();
        let mut text = requires(&own);
        if pick(3) < 2 {
            text += &call("net", &format!("fleet/net{}/aws", pick(size.modules)), range[pick(3)]);
        }
        if pick(3) == 0 {
            writeln!(text, "module \"dns\" {{\n  source = \"{git}\"\n}}").unwrap();
        }
        self.sandbox.write(&format!("{folder}/main.tf"), text);
        if pick(4) == 3 {
            self.sandbox.write(&format!("{folder}/.terraform-version"), "1.11.4\n");
        }
    }
}

fn provider(number: usize) -> String {
    format!("fleet/tiny{number}")
}

fn requires(providers: &[(String, &str)]) -> String {
    let mut text = String::from("terraform {\n  required_providers {\n");
    for (source, range) in providers {
        writeln!(text, "    {} = {{ source = \"{source}\", version = \"{range}\" }}", source.replace('/', "-"))
            .unwrap();
    }
    text + "  }\n}\n"
}

fn call(name: &str, source: &str, range: &str) -> String {
    format!("module \"{name}\" {{\n  source  = \"{source}\"\n  version = \"{range}\"\n}}\n")
}
