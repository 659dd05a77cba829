//! Generated root modules. For each, tofumirror must choose the modules and write the lock file that the program does.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};

use testkit::{Module, Release};

use crate::scene::Scene;

const ROOTS: usize = 24;
const PROVIDERS: [&str; 4] = ["alpha", "beta", "gamma", "delta"];
const PINS: [&str; 3] = ["1.0.0", "2.0.0", "3.0.0"];

/// Writes one root module. Set `ROOTS_SEED` to get others.
struct Generator<'a> {
    scene: &'a Scene,
    is_tofu: bool,
    state: DefaultHasher,
}

impl Generator<'_> {
    fn below(&mut self, count: usize) -> usize {
        count.hash(&mut self.state);
        usize::try_from(self.state.finish() % count as u64).unwrap()
    }

    fn pick<'t>(&mut self, choices: &[&'t str]) -> &'t str {
        choices[self.below(choices.len())]
    }

    fn maybe(&mut self, path: &str, text: impl AsRef<[u8]>) {
        if self.below(3) == 0 {
            self.scene.sandbox.write(path, text);
        }
    }

    fn requirement(&mut self) -> String {
        let (name, source) = (self.pick(&PROVIDERS), self.pick(&PROVIDERS));
        let entry = format!(
            "{{ source = \"hashicorp/{source}\", version = \"{}\" }}",
            self.pick(&["< 2.0", "~> 1.0", ">= 1.0"])
        );
        format!("terraform {{\n  required_providers {{\n    {name} = {entry}\n  }}\n}}\n")
    }

    /// Blocks that may imply a provider.
    fn uses(&mut self, is_root: bool) -> String {
        let mut text = String::new();
        for number in 0..self.below(3) {
            let (name, other) = (self.pick(&PROVIDERS), self.pick(&PROVIDERS));
            let import = |target: String| format!("import {{\n  to = {target}\n  id = \"a\"\n}}");
            let resource = format!("resource \"{name}_thing\" \"n{number}\" {{\n  provider = {other}\n}}\n");
            let block = match self.below(if is_root { 9 } else { 6 }) {
                0 => format!("data \"{name}_thing\" \"n{number}\" {{}}"),
                1 => format!("ephemeral \"{name}_thing\" \"n{number}\" {{}}"),
                2 => format!("provider \"{name}\" {{\n  alias = \"n{number}\"\n  a = 1\n}}"),
                3 => resource,
                4 if !self.is_tofu => format!("action \"{name}_run\" \"n{number}\" {{}}"),
                4 | 5 => format!("resource \"{name}_thing\" \"n{number}\" {{}}"),
                6 => import(format!("{name}_thing.n{number}")),
                7 => import(format!("module.child.{name}_thing.i{number}")),
                _ => resource + &import(format!("{name}_thing.n{number}")),
            };
            writeln!(text, "{block}").unwrap();
        }
        text
    }

    fn variable(&mut self, name: &str) -> String {
        let constant = if self.is_tofu { "" } else { "  const = true\n" };
        format!("variable \"{name}\" {{\n  type = string\n  default = \"{}\"\n{constant}}}\n", self.pick(&PINS))
    }

    fn expression(&mut self, name: &str) -> String {
        match self.below(4) {
            0 => format!("\"{}\"", self.pick(&PINS)),
            1 => format!("format(\"%d.0.0\", 4 - split(\".\", var.{name})[0])"),
            _ => format!("var.{name}"),
        }
    }

    fn module(&mut self, folder: &str, name: &str, is_root: bool) -> String {
        let version = self.expression(name);
        let call = format!("module \"net\" {{\n  source = \"acme/net/aws\"\n  version = {version}\n}}\n");
        for file in ["versions.tf", "z_override.tf", "versions.tofu"] {
            let text = self.requirement();
            self.maybe(&format!("{folder}/{file}"), text);
        }
        self.variable(name) + &call + &self.uses(is_root)
    }

    fn root(&mut self, folder: &str) {
        // The environment and the flags set only some of these.
        let name = self.pick(&["plain", "exported", "passed"]);
        let mut text = self.module(folder, name, true);
        if name != "passed" {
            text += &self.variable("passed");
        }
        for call in ["child", "sibling"] {
            let argument = if self.below(3) == 0 { String::new() } else { format!("pin = {}", self.expression(name)) };
            writeln!(text, "module \"{call}\" {{\n  source = \"./child\"\n  {argument}\n}}").unwrap();
        }
        self.scene.sandbox.write(&format!("{folder}/main.tf"), text);
        let child = self.module(&format!("{folder}/child"), "pin", false);
        self.scene.sandbox.write(&format!("{folder}/child/main.tf"), child);
        for file in [
            "terraform.tfvars",
            "terraform.tfvars.json",
            "b.auto.tfvars",
            "a.auto.tfvars.json",
            "child/terraform.tfvars",
        ] {
            let (name, pin) = (if file.starts_with("child") { "pin" } else { name }, self.pick(&PINS));
            let text = if file.ends_with("json") {
                format!("{{\"{name}\": \"{pin}\"}}")
            } else {
                format!("{name} = \"{pin}\"\r\n")
            };
            self.maybe(&format!("{folder}/{file}"), text);
        }
        for file in ["a.tftest.hcl", "tests/a.tftest.hcl", "child/a.tftest.hcl"] {
            let (provider, pin) = (self.pick(&PROVIDERS), self.pick(&PINS));
            let run = format!(
                "run \"a\" {{\n  module {{\n    source = \"acme/net/aws\"\n    version = \"{pin}\"\n  }}\n}}\n"
            );
            let text = if self.below(2) == 0 { run } else { format!("provider \"{provider}\" {{}}\nrun \"a\" {{}}\n") };
            self.maybe(&format!("{folder}/{file}"), text);
        }
    }
}

fn compare_with(program: &str, binary: &str) {
    let scene = Scene::with(&[]);
    for (name, version) in PROVIDERS.iter().flat_map(|name| ["1.0.0", "2.0.0"].map(|version| (name, version))) {
        scene.origin.add(
            &Release::new(&format!("hashicorp/{name}"), version).platforms(&[&model::Platform::current().to_string()]),
        );
    }
    for (pin, provider) in PINS.iter().zip(PROVIDERS) {
        scene.origin.add_module(
            &Module::new("acme/net/aws", pin)
                .in_header()
                .file("main.tf", &format!("data \"{provider}_thing\" \"a\" {{}}\n")),
        );
    }
    let run = |program: &str, arguments: &str| {
        let command = scene.sandbox.command(program).env("TF_VAR_exported", "2.0.0").env("TF_VAR_passed", "1.0.0");
        command.env("TF_CLI_ARGS_init", "-var passed=3.0.0").args(arguments).run()
    };
    let mut expected = Vec::new();
    for number in 0..ROOTS {
        let (folder, mut state) = (format!("roots/r{number}"), DefaultHasher::new());
        (std::env::var("ROOTS_SEED").unwrap_or_default(), number).hash(&mut state);
        Generator { scene: &scene, is_tofu: program == "tofu", state }.root(&folder);
        run(binary, &format!("-chdir={folder} init")).success();
        let manifest: serde_json::Value =
            serde_json::from_str(&scene.sandbox.read(&format!("{folder}/.terraform/modules/modules.json"))).unwrap();
        let modules = manifest["Modules"].as_array().unwrap().iter().filter_map(|module| module["Version"].as_str());
        let modules: std::collections::BTreeSet<_> = modules.map(str::to_owned).collect();
        let lock = format!("{folder}/.terraform.lock.hcl");
        expected.push((folder, Vec::from_iter(modules), scene.sandbox.read(&lock)));
        scene.sandbox.remove(&lock);
    }
    for command in ["publish roots --to ./store", "lock roots --from ./store"] {
        run("tofumirror", &format!("{command} --for {program} --modules=all")).success();
    }
    let check =
        run("tofumirror", &format!("check roots --from ./store --for {program} --modules=all --json")).success().json();
    for (folder, modules, lock) in expected {
        let items =
            check["items"].as_array().unwrap().iter().filter(|it| it["root"] == *folder && it["kind"] == "module");
        let chosen: Vec<_> = items.map(|item| item["version"].as_str().unwrap()).collect();
        let files = || {
            scene
                .sandbox
                .sh(&format!("find {folder} -name .terraform -prune -o -type f -exec tail -v -n 99 {{}} +"))
                .stdout
        };
        assert_eq!(chosen, modules, "{}", files());
        assert_eq!(scene.sandbox.read(&format!("{folder}/.terraform.lock.hcl")), lock, "{}", files());
    }
}

#[test]
fn generated_roots_get_what_tofu_installs() {
    compare_with("tofu", "tofu");
}

#[test]
fn generated_roots_get_what_terraform_installs() {
    compare_with("terraform", "terraform1.15");
}

#[test]
fn a_folder_with_only_tests_is_a_root_for_terraform_alone() {
    let scene = crate::variables::nets();
    let test = "run \"a\" {\n  module {\n    source  = \"acme/net/aws\"\n    version = \"2.0.0\"\n  }\n}\n";
    scene.sandbox.write("all/a/a.tftest.hcl", test);
    scene.sandbox.write("all/b/tests/a.tftest.hcl", test);
    scene.run("publish all --for terraform --modules --to ./store").success();
    scene.run("lock all --for terraform --from ./store").success();
    for root in ["all/a", "all/b"] {
        assert_eq!(crate::terragrunt::locked(&scene, root), ["acme/p2 1.0.0"]);
        scene
            .sandbox
            .run("terraform1.15", &format!("-chdir={root} init -lockfile=readonly"))
            .success()
            .stdout_has("acme/p2");
    }
    scene.sandbox.sh("find all -name '.terraform*' -prune -exec rm -r {} +").success();
    scene.sandbox.tofu("-chdir=all/a init").success().stdout_has("empty directory");
    scene.run("publish all --modules --to ./store").exits(2);
}
