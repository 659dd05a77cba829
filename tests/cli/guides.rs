//! The guides' own commands, and the sets that ship with the project.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};

use testkit::{Module, Release};

use crate::key_kinds::gpg;
use crate::minimum_age::add_old;
use crate::modules::{call, requires};
use crate::scene::Scene;
use crate::serve_login::{TOKEN, stocked};
use crate::terragrunt::source;

const PLATFORMS: [&str; 4] = ["linux_amd64", "linux_arm64", "darwin_arm64", "windows_amd64"];

pub(crate) fn project() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The code blocks of a page that are in `language`. There must be as many as the caller expects, so none goes untested.
#[track_caller]
pub(crate) fn blocks<const N: usize>(page: &str, language: &str) -> [String; N] {
    let text = fs::read_to_string(project().join(page)).unwrap();
    let blocks = text.split("```").filter_map(|block| block.strip_prefix(&format!("{language}\n")));
    blocks.map(str::to_owned).collect::<Vec<_>>().try_into().expect("the page has the blocks that the tests know")
}

#[test]
fn the_air_gap_guide_leads_to_tofu_init() {
    let scene = Scene::with(&[]);
    let sandbox = &scene.sandbox;
    for version in ["1.0.0", "1.1.0"] {
        scene.origin.add(&Release::new("acme/widget", version));
    }
    sandbox.require("set", &[("acme/widget", "1.0.0")]);
    sandbox.require("app", &[("acme/widget", "~> 1.0")]);
    scene.add_tofu("set/tofumirror.hcl", &["1.11.5"], r#"["1.11.5"]"#);
    // The stand-in for tofu has a key of its own.
    let run = |block: &str| {
        sandbox
            .sh(&format!("MIRROR={}; export TOFUMIRROR_SETTINGS=set/tofumirror.hcl\n{block}", scene.store()))
            .success()
    };
    let [export, import, from_bundle, signed, delta, by_list, split, install, tree, promote] =
        &blocks("docs/air-gap.md", "sh");

    let printed = run(export).stdout;
    let sha256 = printed.lines().last().unwrap().split(' ').next().unwrap();
    scene.origin.traffic().reset();
    run(&format!("SHA256={sha256}\n{import}")).stdout_has("previously-installed acme/widget v1.0.0");
    assert_eq!(scene.origin.traffic().requests().len(), 0);

    let key = "g --quick-gen-key mirror@example.com ed25519 sign never; export TOFUMIRROR_SETTINGS=set/tofumirror.hcl";
    gpg(&scene, "keys", &format!("{key}\n{signed}"));

    sandbox.require("set", &[("acme/widget", "1.0.0"), ("acme/widget", "1.1.0")]);
    sandbox.remove("app/.terraform");
    run(from_bundle).stdout_has("previously-installed acme/widget v1.0.0");
    run(delta);
    scene.exec("tofu -chdir=app init -upgrade").success().stdout_has("previously-installed acme/widget v1.1.0");

    scene.origin.stop();
    for block in [by_list, split, install, tree, promote] {
        run(block);
    }
    assert_eq!(scene.registry.tags("mirror-production/acme/widget"), ["1.0.0", "1.1.0"]);
    assert!(sandbox.path("tree/registry.opentofu.org/acme/widget/index.json").is_file());
    assert_eq!(sandbox.sh("bin/tofu").stdout, "1.11.5 linux_amd64\n");
}

/// The mirror and the one behind the gap have 1.0.0 and 2.0.0, and `stacks` locks 2.0.0. Also returns the guide's commands.
fn secured() -> (Scene, [String; 7]) {
    let scene = Scene::with(&[]);
    for version in ["1.0.0", "2.0.0"] {
        add_old(&scene, Release::new("acme/widget", version));
    }
    scene.sandbox.require("mirror", &[("acme/widget", "1.0.0")]);
    scene.sandbox.require("stacks/app", &[("acme/widget", ">= 1.0")]);
    let [policy, _] = blocks("docs/trust.md", "hcl");
    scene.project(&policy);
    for command in ["publish", "export --output old.tar", "import old.tar --to STORE-inside", "lock stacks"] {
        scene.run(command).success();
    }
    let with_stores = |block| format!("MIRROR={0} INSIDE={0}-inside\n{block}", scene.store());
    let commands = blocks("docs/trust.md", "sh").map(with_stores);
    (scene, commands)
}

#[test]
fn the_trust_guide_bans_a_version_on_both_sides_of_the_gap() {
    let (scene, [prune, replace, carry, .., audit]) = secured();
    scene.project(&blocks::<2>("docs/trust.md", "hcl").concat());
    scene.sandbox.sh(&prune).success().stdout_has("used by: stacks/app");
    for block in [replace, carry, audit] {
        scene.sandbox.sh(&block).success();
    }
    assert!(scene.sandbox.read("mirror.cdx.json").contains("stacks/app"));
    for prefix in ["mirror", "mirror-inside"] {
        assert_eq!(scene.registry.tags(&format!("{prefix}/acme/widget")), ["1.0.0"]);
    }
    scene.run("exec --from STORE-inside -- tofu -chdir=stacks/app init -lockfile=readonly").success();
    scene.run("import old.tar --to STORE-inside").exits(1).stdout_has("refused");
}

#[test]
fn the_trust_guide_replaces_a_rebuilt_release_and_each_step_is_needed() {
    let (scene, [_, _, _, delete, publish, carry, ..]) = secured();
    add_old(&scene, Release::new("acme/widget", "2.0.0").entry("REBUILT", ""));
    scene.run("verify stacks --from STORE --upstream").exits(3);
    scene.sandbox.write("rebuilt.hcl", &blocks::<2>("docs/trust.md", "hcl")[1]);
    scene.sandbox.sh(&delete).success();
    scene.sandbox.sh(&publish).exits(3);
    scene.sandbox.remove("stacks/app/.terraform.lock.hcl");
    scene.sandbox.sh(&publish).success();
    scene.run("import rebuilt.tar --to STORE-inside").exits(3);
    scene.sandbox.sh(&carry).success();
    let init = scene.run("exec --from STORE-inside -- tofu -chdir=stacks/app init -lockfile=readonly");
    init.success().stdout_has("previously-installed acme/widget v2.0.0");
    scene.run("verify stacks --from STORE-inside --upstream").success();
}

#[test]
fn the_server_guide_leads_to_tofu_init() {
    let scene = stocked();
    let (sandbox, certificates) = (&scene.sandbox, scene.sandbox.certificates());
    fs::copy(&certificates.certificate, sandbox.path("server.pem")).unwrap();
    fs::copy(&certificates.key, sandbox.path("server.key")).unwrap();
    sandbox.sh("mv tokens tokens.txt; mv app stacks").success();
    let listen = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let [_, _, _, serve, configure] = &blocks("docs/clients.md", "sh");

    let mut server =
        sandbox.command("sh").arg("-euc").arg(format!("MIRROR=b.tar LISTEN={listen}\nexec {serve}")).spawn();
    server.wait_for("serving at");
    sandbox.sh(&format!("LISTEN={listen}\n{configure}")).success();
    let tokens = [&listen.to_string(), "registry.opentofu.org"]
        .map(|host| format!("credentials \"{host}\" {{ token = \"{TOKEN}\" }}\n"));
    sandbox.configure(&(sandbox.read("~/.tofurc") + &tokens.concat()));
    sandbox.write("~/.netrc", format!("machine 127.0.0.1 login any password {TOKEN}\n"));
    sandbox.tofu("-chdir=stacks init").success().stdout_has("Installed acme/widget v1.0.0");
    server.terminate().success();
}

#[test]
fn the_readme_and_the_short_guides_lead_to_tofu_init() {
    let scene = Scene::with(&[]);
    scene.origin.add(&Release::new("acme/widget", "1.0.0").platforms(&PLATFORMS));
    for folder in ["mirror", "stacks/network"] {
        scene.sandbox.require(folder, &[("acme/widget", "1.0.0")]);
    }
    let ours = |block: &String| block.replace("registry.example.com/mirrors", &scene.store());
    let [start, _] = &blocks("README.md", "sh");
    // The line for the shell's profile, which `shim install` prints.
    let on_path = "export PATH=~/.local/share/tofumirror/shims:$PATH";
    scene
        .sandbox
        .sh(&format!("{on_path}\n{}", ours(start)))
        .success()
        .stdout_has("previously-installed acme/widget v1.0.0");
    scene.sandbox.write("live/app/terragrunt.hcl", source("../../mirror"));
    let ([lock, check, _, _, _, _], [exec, _, _, _, _]) =
        (blocks("docs/lock-files.md", "sh"), blocks("docs/clients.md", "sh"));
    for block in [lock, check, exec] {
        scene.sandbox.sh(&block).success();
    }

    scene.sandbox.sh("cd stacks/network; rm -r .terraform*; terraform init; tofumirror publish").success();
    let [migrate] = blocks("docs/modules.md", "sh");
    scene.sandbox.sh(&migrate).success();
    scene.sandbox.use_mirror(&scene.store());
    scene.sandbox.remove("stacks/network/.terraform");
    scene.sandbox.tofu("-chdir=stacks/network init -lockfile=readonly").success();
}

/// An estate after the rollout guide's first four steps. Only a lock file selects `acme/widget` 1.0.0, and only modules
/// require `acme/gadget`. Also returns the guide's remaining commands.
pub(crate) fn rolled_out() -> (Scene, [String; 4]) {
    let scene = Scene::with_git_hosts(&[]);
    let sandbox = &scene.sandbox;
    let release = |source, version| scene.origin.add(&Release::new(source, version).platforms(&PLATFORMS));
    release("acme/widget", "1.0.0");
    release("acme/gadget", "1.0.0");
    sandbox.require("stacks/network", &[("acme/widget", "~> 1.0")]);
    sandbox.sh("tofu -chdir=stacks/network init; rm -r stacks/network/.terraform").success();
    for version in ["1.1.0", "2.0.0", "2.1.0", "2.2.0", "2.3.0", "2.4.0"] {
        release("acme/widget", version);
    }
    let gadget = requires("acme/gadget", "1.0.0");
    scene.commit("dns", "v1", &[("main.tf", &gadget)]);
    scene.origin.add_module(&Module::new("acme/net/aws", "1.0.0").file("main.tf", &gadget));
    sandbox.write("stacks/app/main.tf", call("net", "acme/net/aws", "~> 1.0") + &call("dns", &dns("v1"), ""));
    sandbox.write("stacks/unit/terragrunt.hcl", source(&dns("v1")));
    let [init, publish, lock, check, exec, prune, prune_branches, release] = blocks("docs/scheduled-mirror.md", "sh");
    sandbox.sh(&init.replace("registry.example.com/mirrors", &scene.store())).success();
    scene.sandbox.sh(&publish).success();
    scene.sandbox.sh(&check).exits(1).stderr_has("darwin_arm64");
    scene.sandbox.sh(&lock).success();
    scene.sandbox.sh(&check).success().lacks("warning");
    (scene, [exec, prune, prune_branches, release])
}

fn dns(tag: &str) -> String {
    format!("git::https://github.com/acme/dns.git?ref={tag}")
}

#[test]
fn after_the_rollout_guide_every_root_initialises_without_the_origin() {
    let (scene, [exec, prune, ..]) = rolled_out();
    scene.origin.stop();
    scene.sandbox.sh("rm -r ~/.gitconfig ~/.cache/tofumirror").success();
    scene.sandbox.sh(&prune).success();
    scene.sandbox.sh(&exec).success().stdout_has("previously-installed acme/widget v1.0.0");
    scene.sandbox.sh("tofumirror exec -- tofu -chdir=stacks/app init -lockfile=readonly").success();
    scene.sandbox.sh("cd stacks/unit; tofumirror exec -- terragrunt --non-interactive init").success();
    for (root, provider) in [("network", "widget"), ("app", "gadget"), ("unit", "gadget")] {
        assert_eq!(scene.registry.platforms(&format!("mirror/acme/{provider}"), "1.0.0").len(), PLATFORMS.len());
        let lock = scene.sandbox.read(&format!("stacks/{root}/.terraform.lock.hcl"));
        assert_eq!(lock.matches("h1:").count(), PLATFORMS.len(), "{root}");
    }

    let [_, _, config, _, _] = blocks("docs/clients.md", "sh");
    scene.sandbox.configure(&scene.sandbox.sh(&config).success().stdout);
    scene.sandbox.remove("stacks/network/.terraform");
    scene.sandbox.tofu("-chdir=stacks/network init -lockfile=readonly").success();
    assert_eq!(scene.sandbox.proxy().refused(), [""; 0]);
}

/// Commits the estate, and pushes the branch `bot/bump`, which upgrades a provider and two modules as the guide says, and tries
/// to redirect the push. Leaves `main` checked out, and returns the assignment of the branch's commit to `COMMIT`.
pub(crate) fn propose(scene: &Scene) -> String {
    let (sandbox, [_, _, outdated, upgrade, lock, _]) = (&scene.sandbox, blocks("docs/lock-files.md", "sh"));
    sandbox.sh("git init -q -b main; git add -A; git commit -q -m Estate; git checkout -q -b bot/bump").success();
    scene.commit("dns", "v2", &[]);
    scene.origin.add_module(&Module::new("acme/net/aws", "1.1.0").file("main.tf", ""));
    sandbox.sh(&outdated).success().stdout_has("stacks/network/versions.tf:3");
    sandbox.sh(&upgrade).success().stdout_has("1.0.0 -> 1.1.0");
    sandbox.sh("tofumirror upgrade acme/net/aws").success().stdout_has("1.0.0 -> 1.1.0");
    sandbox.write("stacks/unit/terragrunt.hcl", source(&dns("v2")));
    sandbox.sh(&lock).success();
    let settings = sandbox.read("tofumirror.hcl");
    sandbox.write("tofumirror.hcl", settings.replace(&scene.store(), &format!("{}-other", scene.store())));
    let push = "git commit -q -am Upgrade; git init -q --bare ~/remote; git remote add origin ~/remote
        git push -q --all origin; git rev-parse HEAD; git checkout -q main";
    format!("COMMIT={}", sandbox.sh(push).success().stdout)
}

#[test]
fn the_upgrade_guide_mirrors_a_pull_request_and_prune_keeps_it() {
    let (scene, [_, _, prune, _]) = &rolled_out();
    let ([_, _, _, _, _, publish], check) = (blocks("docs/lock-files.md", "sh"), "tofumirror check");
    let commit = propose(scene);
    let on_branch =
        |block: &str| scene.sandbox.sh(&format!("git checkout -q bot/bump -- stacks tofumirror.lock\n{block}"));
    on_branch(check).exits(1).stdout_has("missing");
    scene.sandbox.sh("git reset -q --hard").success();
    scene.sandbox.sh(&format!("{commit}{publish}")).success();

    // With five newer versions, `--keep` does not protect the branch's.
    scene.sandbox.require(".newer", &[("acme/widget", "~> 2.0")]);
    scene.sandbox.write(".newer/tofumirror.hcl", "latest = 5\n");
    scene.run("publish .newer --to STORE").success();
    scene.sandbox.sh("tofumirror prune --keep 5").success().stdout_has("unselected");
    scene.sandbox.sh(prune).success().lacks("deleted");

    scene.origin.stop();
    on_branch(check).success();
    scene.exec("tofu -chdir=stacks/network init -lockfile=readonly").success().stdout_has("acme/widget v1.1.0");
}

#[test]
fn the_guide_releases_a_provider_and_a_module_of_a_team() {
    let (scene, [.., release]) = rolled_out();
    Release::new("acme/widget", "1.2.0").write(scene.sandbox.path("dist"));
    scene.sandbox.write("acme.asc", Release::publisher().armor());
    scene.sandbox.write("modules/network/main.tf", "");
    // The guide's provider would share a repository with the one that the estate has from the public registry.
    scene.sandbox.sh(&format!("export TOFUMIRROR_TO={}-own\n{release}", scene.store())).success();
    for repository in ["mirror-own/acme/widget", "mirror-own/modules/acme/network/aws"] {
        assert_eq!(scene.registry.tags(repository), ["1.2.0"]);
    }
}

#[test]
fn every_shipped_set_and_the_documented_settings_are_read_without_a_warning() {
    let scene = Scene::with(&[]);
    scene.sandbox.require("documented", &[("hashicorp/aws", "6.52.0")]);
    scene.sandbox.write("documented/tofumirror.hcl", blocks::<2>("docs/settings.md", "hcl").concat());
    let shipped = fs::read_dir(project().join("mirror-sets")).unwrap().map(|entry| entry.unwrap().path());
    for set in shipped.chain([scene.sandbox.path("documented")]) {
        let command = scene.sandbox.command("tofumirror").args("config --from mirror.test/all").arg(&set);
        command.run().success().stdout_has("registry.opentofu.org/*/*").lacks("warning");
    }
}

#[test]
fn every_link_in_the_docs_has_a_target() {
    let docs = fs::read_dir(project().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs
        .filter(|page| page.is_file())
        .chain(["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(|page| project().join(page)));
    for page in pages {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(target.exists(), "{}: {link}", page.display());
            let is_anchor = |line: &str| {
                line.trim_start_matches(['#', ' '])
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace([':', '`', '/', '\'', '.'], "")
                    == anchor
            };
            let headings =
                || fs::read_to_string(&target).unwrap().lines().filter(|line| line.starts_with('#')).any(is_anchor);
            assert!(anchor.is_empty() || headings(), "{}: {link}", page.display());
        }
    }
}
