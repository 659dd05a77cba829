//! `make demo`: mirrors a real provider and two modules into a real registry, switches the origin off, and runs tofu
//! from the mirror.
//!
//! Everything is on loopback and in temporary folders, which go when it ends. An argument names another build of
//! tofumirror to use, such as the one from an archive.

#![expect(clippy::print_stdout, reason = "the demo is there to be watched")]

use std::path::{Path, PathBuf};

use tofumirror_testkit::{Module, Origin, Registry, Release, Sandbox, tool};

const SET: &str = "mirror-sets/demo";

const ROOT: &str = r#"module "pet" {
  source  = "example/pet/random"
  version = "1.0.0"
}

module "greeting" {
  source = "git::https://git.example.com/example/greeting.git?ref=v1.0.0"
  name   = module.pet.name
}

output "greeting" {
  value = module.greeting.text
}
"#;

const PET: &str = r#"resource "random_pet" "this" {}

output "name" {
  value = random_pet.this.id
}
"#;

const GREETING: &str = r#"variable "name" {}

output "text" {
  value = "Hello, ${var.name}"
}
"#;

fn main() {
    // Cargo puts the examples in a folder beside the binaries.
    let built = || std::env::current_exe().unwrap().parent().unwrap().with_file_name("tofumirror");
    let tofumirror = std::env::args_os().nth(1).map_or_else(built, PathBuf::from);
    // Otherwise the shell would go on to any tofumirror that is installed.
    assert!(tofumirror.is_file(), "`{}` does not exist", tofumirror.display());
    let set = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(SET);

    heading("Start a stand-in for registry.opentofu.org and a git host, and an empty OCI registry");
    let (origin, registry) = (Origin::start(), Registry::start());
    let (sandbox, store) = (Sandbox::new(tofumirror, &origin), registry.store("mirror"));
    let platforms = ["darwin_arm64", "linux_amd64", "linux_arm64", "windows_amd64"];
    origin.add(
        &Release::new("hashicorp/random", "3.9.0").platforms(&platforms).binary(tool("terraform-provider-random")),
    );
    origin.add_module(&Module::new("example/pet/random", "1.0.0").file("main.tf", PET));
    add_git_module(&origin, &sandbox);
    println!("Origin:   {}, with hashicorp/random 3.9.0 signed by key {}", origin.url(""), Release::publisher().id());
    println!("Registry: https://{}", registry.host());

    heading("Publish all that a root module needs");
    sandbox.write("versions.tf", std::fs::read(set.join("versions.tf")).unwrap());
    sandbox.write("main.tf", ROOT);
    show(&sandbox, "cat versions.tf main.tf");
    show(&sandbox, &format!("tofumirror init {store}"));
    show(&sandbox, "tofumirror publish");

    heading("Stop the origin, and use the mirror");
    origin.stop();
    show(&sandbox, "tofumirror exec tofu init");
    show(&sandbox, "tofumirror exec tofu apply -auto-approve");

    heading(
        "OpenTofu used a provider, a registry module and a git module from the mirror, with the origin switched off",
    );
}

fn add_git_module(origin: &Origin, sandbox: &Sandbox) {
    let identity = "[user]\nname = Demo\nemail = demo@example.com";
    let host = format!("[url \"{}\"]\ninsteadOf = https://git.example.com/", origin.url("/git/"));
    sandbox.write("~/.gitconfig", format!("{identity}\n{host}\n"));
    let repository = origin.repositories().join("example/greeting.git");
    std::fs::create_dir_all(&repository).and_then(|()| std::fs::write(repository.join("main.tf"), GREETING)).unwrap();
    let script = "git init -q -b main && git add -A && git commit -q -m Release && git tag v1.0.0";
    sandbox.command("sh").args("-c").arg(script).within(repository).run().success();
}

fn heading(text: &str) {
    println!("\n=== {text}");
}

fn show(sandbox: &Sandbox, line: &str) {
    println!("\n$ {line}");
    let output = sandbox.sh(&format!("{line} 2>&1")).success();
    println!("{}", output.stdout.trim());
}
