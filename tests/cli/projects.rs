//! In a project, bare commands work from any folder, and its policy binds in all of them.

use testkit::{Module, Output, Release};

use crate::messages::assert_messages;
use crate::scene::Scene;
use crate::serve::Served;
use crate::widget::REPOSITORY;

const BAN: &str = "provider \"acme/widget\" {\n  deny = [\"2.0.0\"]\n}\n";

impl Scene {
    /// Makes the working folder a project whose mirror is [`Scene::store`].
    pub(crate) fn project(&self, settings: &str) {
        self.sandbox.write("tofumirror.hcl", format!("to = \"{}\"\n{settings}\n", self.store()));
    }

    /// Like [`Scene::run`], in another folder.
    #[track_caller]
    pub(crate) fn run_in(&self, folder: &str, arguments: &str) -> Output {
        let command = self.sandbox.command("tofumirror").args(&self.with_store(arguments));
        command.within(self.sandbox.path(folder)).run()
    }
}

/// `stacks/a` needs the widget at 1.0.0, and `stacks/b` at 2.0.0. The mirror also has 3.0.0, and a gadget.
fn two_roots() -> Scene {
    let scene = Scene::with(&[
        ("acme/widget", "1.0.0"),
        ("acme/widget", "2.0.0"),
        ("acme/widget", "3.0.0"),
        ("acme/gadget", "1.0.0"),
        ("acme/gadget", "2.0.0"),
    ]);
    scene.run("publish --to STORE").success();
    scene.sandbox.remove("versions.tf");
    scene.sandbox.require("stacks/a", &[("acme/widget", "1.0.0")]);
    scene.sandbox.require("stacks/b", &[("acme/widget", "2.0.0"), ("acme/gadget", "2.0.0")]);
    scene.project("");
    scene
}

#[test]
fn no_command_needs_an_argument_in_any_folder() {
    let scene = two_roots();
    for folder in [".", "stacks", "stacks/a"] {
        for command in ["publish", "lock", "check", "list", "verify", "sbom", "prune", "doctor", "config"] {
            scene.run_in(folder, command).success().lacks("warning: the");
        }
    }
    assert_eq!(scene.run_in("stacks/a", "check --json").success().column("root"), ["."]);
    assert_messages!(scene.run_in("stacks/a", "publish"), @"
    publishing to `localhost:[PORT]/mirror`, with the settings in `../../tofumirror.hcl`
    1 unchanged
    ");
    scene.run_in("stacks/a", "exec tofu init -lockfile=readonly").success();
    scene.run("exec tofu -chdir=stacks/b init -lockfile=readonly").success();
    assert_eq!(Served::start(&scene, "").get("/v2/registry.opentofu.org/acme/widget/tags/list").status, 200);
}

#[test]
fn a_ban_binds_from_every_folder_and_whatever_store_is_named() {
    let scene = two_roots();
    scene.project(BAN);
    scene.sandbox.require("~/outside", &[("acme/widget", "2.0.0")]);
    let (inside, outside) = (scene.sandbox.path("stacks/b"), scene.sandbox.path("~/outside"));
    for (folder, set) in
        [("stacks/b", "."), ("stacks/a", "../b"), ("~/", inside.to_str().unwrap()), (".", outside.to_str().unwrap())]
    {
        for command in ["check --from STORE", "lock --from STORE", "publish --to STORE-other", "export -o b.tar"] {
            scene.run_in(folder, &format!("{command} {set}")).exits(1).stderr_has("denied");
        }
    }
    scene.run_in("stacks/b", "exec --from STORE tofu init").exits(1).stderr_has("denied");
    assert!(scene.registry.tags("mirror-other/acme/widget").is_empty());
}

#[test]
fn the_nearest_file_applies_and_one_beside_a_set_wins() {
    let scene = two_roots();
    scene.sandbox.write("stacks/b/tofumirror.hcl", format!("to = \"./own\"\n{BAN}"));
    scene.sandbox.write("stacks/b/modules/keep", "");
    for (folder, sets) in [("stacks/b/modules", ".."), (".", "stacks/a stacks/b")] {
        scene.run_in(folder, &format!("publish {sets}")).exits(1).stderr_has("denied").stderr_has("own`");
    }
    assert!(scene.sandbox.path("stacks/b/own/oci-layout").exists());
    scene.run("check").exits(2).stderr_has("both `tofumirror.hcl` and `stacks/b/tofumirror.hcl`");
    scene.project("exclude = [\"/stacks/b\"]");
    scene.run("check").success();
}

#[test]
fn no_run_drops_the_policy_of_a_second_project() {
    let scene = two_roots();
    scene.sandbox.sh("mv stacks/a first; mv tofumirror.hcl first/").success();
    scene.sandbox.write("stacks/tofumirror.hcl", BAN);
    for command in ["publish", "check", "prune --keep 0 --yes"] {
        scene.run(&format!("{command} first stacks/b")).exits(2).stderr_has("contain settings");
    }
    scene.sandbox.remove("first");
    scene.project("");
    assert_messages!(scene.run("exec terragrunt run --all -- init").exits(2), @"
    error: `stacks/tofumirror.hcl` has a policy for the root modules below it, which this run would ignore
      hint: run the command in that folder, or skip the folder with `--exclude`
    ");
    scene.run("exec tofu -chdir=stacks/b init --help").exits(2).stderr_has("set `to` in `stacks/tofumirror.hcl`");
}

#[test]
fn a_variable_for_one_root_does_not_let_prune_delete_what_another_needs() {
    let scene = Scene::with_git_hosts(&[]);
    for version in ["1.0.0", "2.0.0"] {
        scene.origin.add_module(&Module::new("acme/net/aws", version).file("main.tf", ""));
        let call = "module \"net\" {\n  source = \"acme/net/aws\"\n  version = var.release\n}\n";
        scene.sandbox.write(
            &format!("{version}/main.tf"),
            format!("variable \"release\" {{\n  default = \"{version}\"\n}}\n{call}"),
        );
        scene.sandbox.write(&format!("{version}/.terraform.lock.hcl"), "");
    }
    scene.project("");
    scene.run("publish").success();
    scene.run_in("1.0.0", "prune --var release=1.0.0 --keep 0 --yes").success();
    assert_eq!(scene.registry.tags("mirror/modules/acme/net/aws"), ["1.0.0", "2.0.0"]);
}

#[test]
fn a_file_that_was_downloaded_is_never_used() {
    let scene = two_roots();
    for download in [".terraform/modules/m", ".terragrunt-cache/x/y", ".terragrunt-stack/unit"] {
        let folder = format!("stacks/a/{download}");
        scene.sandbox.require(&folder, &[("acme/widget", "1.0.0")]);
        scene.sandbox.write(&format!("{folder}/tofumirror.hcl"), "to = \"./elsewhere\"");
        scene.run_in(&folder, "publish").success().stdout_has(REPOSITORY);
    }
}

/// Only the superuser can make a file for another, so anyone else gets one from a user namespace.
#[test]
fn another_users_file_is_ignored_only_in_a_folder_that_all_can_write_to() {
    let scene = two_roots();
    let own = "chown 12345 tofumirror.hcl 2>/dev/null || unshare --map-root-user --map-auto chown 1 tofumirror.hcl";
    scene.sandbox.sh(own).success();
    scene.run_in("stacks/a", "check").success();
    scene.sandbox.sh("chmod 1777 .").success();
    assert_messages!(scene.run_in("stacks/a", "check").exits(2), @"
    warning: `../../tofumirror.hcl` is ignored, because it is another user's and everyone can write to its folder; if you trust it, pass it with `--settings`
    error: no store was given
      hint: run `tofumirror init STORE` at the top of your repository, or pass `--from STORE`
    ");
    scene.run_in("stacks/a", "check --settings ../../tofumirror.hcl").success().lacks("warning");
}

#[test]
fn exclude_is_relative_to_the_project_and_the_flag_to_the_set() {
    let scene = two_roots();
    scene.sandbox.write("stacks/draft/main.tf", "{");
    let hint = scene.run_in("stacks", "check").exits(1).stderr_has("put this in `../tofumirror.hcl`");
    hint.stderr_has("exclude = [\"/stacks/draft\"]");
    scene.run_in("stacks", "check --exclude /draft").success();
    scene.project("exclude = [\"/stacks/draft\", \"/a\"]");
    for (folder, set) in [(".", "."), (".", "stacks"), ("stacks", ".")] {
        assert_eq!(scene.run_in(folder, &format!("check {set} --json")).success().column("root").len(), 3);
    }
    // A named file's patterns are relative to each set.
    scene.run("check stacks --settings tofumirror.hcl").exits(1).lacks("stacks/a");
}

#[test]
fn prune_in_one_root_keeps_what_the_project_needs_and_leaves_other_providers_alone() {
    for (folder, arguments) in [("stacks/a", ""), (".", "stacks/a"), ("stacks/a", ". --settings ../../tofumirror.hcl")]
    {
        let scene = two_roots();
        scene.run_in(folder, &format!("prune {arguments} --keep 0 --yes")).success();
        assert_eq!(scene.registry.tags(REPOSITORY), ["1.0.0", "2.0.0"]);
        assert_eq!(scene.registry.tags("mirror/acme/gadget"), ["1.0.0", "2.0.0"]);
    }
}

#[test]
fn prune_deletes_nothing_while_the_rest_of_the_project_is_unknown() {
    let scene = two_roots();
    scene.sandbox.write("stacks/b/main.tf", "{");
    scene.run_in("stacks/a", "prune --keep 0 --yes --exclude /stacks/b").exits(1).stderr_has("stacks/b/main.tf");
    scene.sandbox.remove("tofumirror.hcl");
    assert_messages!(scene.run_in("stacks/a", "prune --from STORE --keep 0 --yes").exits(2), @"
    error: there is no project, so nothing says what to keep
      hint: pass every folder whose root modules use this mirror, or run `tofumirror init STORE` above them
    ");
    assert_eq!(scene.registry.tags(REPOSITORY).len(), 3);
}

#[test]
fn a_bare_ban_names_its_users_and_does_not_wait_for_an_unreadable_root() {
    let scene = two_roots();
    scene.project(BAN);
    scene.run_in("stacks/a", "prune --denied").success().stdout_has("used by: ../../stacks/b").lacks("warning");
    scene.sandbox.write("stacks/c/main.tf", "{");
    scene.run("prune --denied --yes").success().stdout_has("used by: stacks/b").stderr_has("not all of the project");
    assert_eq!(scene.registry.tags(REPOSITORY), ["1.0.0", "3.0.0"]);
}

#[test]
fn a_pinned_key_that_protects_nothing_stops_a_run_that_writes() {
    let scene = two_roots();
    let pin = |label: &str| {
        format!("provider \"{label}\" {{\n  signing_keys = [\"{}\"]\n}}", Release::publisher().fingerprint())
    };
    scene.project(&pin("acme/gadget"));
    scene.run_in("stacks/a", "publish").success().lacks("warning");
    for flag in ["--exclude b", "--for terraform --exclude b"] {
        scene.run(&format!("publish {flag}")).success().stderr_has("this block has no effect");
    }
    scene.project(&pin("registry.opentofu.org/acme/gadget"));
    scene.sandbox.write("stacks/b/.terraform-version", "");
    scene.run("publish").exits(2).stderr_has("protects nothing");
    scene.sandbox.remove("stacks/b/.terraform-version");
    scene.project(&pin("acme/gadgte"));
    for (folder, command) in [(".", "export -o b.tar"), (".", "build"), ("stacks/a", "publish --to ./new")] {
        scene.run_in(folder, command).exits(2).stderr_has("protects nothing");
    }
    assert_messages!(scene.run("publish --to STORE-new").exits(2), @"
    error: tofumirror.hcl:2: no root module of the project uses `acme/gadgte`, so this `signing_keys` protects nothing
      hint: correct the block's label, or remove the block if the provider is no longer used
    ");
    assert_eq!(scene.sandbox.sh("ls -A . stacks/a").stdout, ".:\nstacks\ntofumirror.hcl\n\nstacks/a:\nversions.tf\n");
    scene.run("verify").success().stderr_has("this block has no effect");
    scene.run("publish --settings tofumirror.hcl").success().stderr_has("this block has no effect");
}

#[test]
fn a_hash_for_an_unmirrored_platform_gives_one_line_until_it_is_mirrored() {
    let scene = two_roots();
    for root in ["a", "b"] {
        scene
            .sandbox
            .tofu(&format!("-chdir=stacks/{root} providers lock -platform=linux_amd64 -platform=darwin_arm64"))
            .success();
    }
    assert_messages!(scene.run("publish").success(), @"
    warning: stacks/a/.terraform.lock.hcl:4: a hash of registry.opentofu.org/acme/widget 1.0.0 is for a platform that is not mirrored, as are some of 2 other provider versions; `init` works only on linux_amd64, linux_arm64; add the others that you use to `platforms` in `tofumirror.hcl`, and run `tofumirror publish`
    publishing to `localhost:[PORT]/mirror`, with the settings in `tofumirror.hcl`
    3 unchanged
    ");
    assert_eq!(scene.run("check").success().stderr.matches("is not mirrored").count(), 1);
    scene.project("platforms = [\"linux_amd64\", \"darwin_arm64\"]");
    for command in ["publish", "check"] {
        scene.run(command).success().lacks("warning");
    }
}

#[test]
fn check_is_in_the_order_of_the_roots_and_has_one_total() {
    let scene = two_roots();
    scene.sandbox.require("stacks/a", &[("acme/widget", "1.0.0"), ("acme/zebra", "1.0.0")]);
    scene.sandbox.require("stacks/c", &[("acme/absent", "1.0.0")]);
    let run = scene.run("check").exits(1);
    let roots: Vec<_> = run.stdout.lines().filter_map(|line| line.rsplit('/').next()).collect();
    assert_eq!(roots, ["a", "a", "b", "b", "c"]);
    assert!(run.stderr.find("error: stacks/a") < run.stderr.find("error: stacks/c"), "{run}");
    let screen = scene.sandbox.tofumirror_on_terminal("check").exits(1).stderr;
    assert_eq!(screen.matches("3 ok").count(), 1, "{screen}");
    assert!(
        screen.trim_end().ends_with("checked 3 root modules: 3 ok, 2 missing (`--verbose` lists them)"),
        "{screen}"
    );
    // The terminal has 100 columns.
    assert!(screen.lines().all(|line| line.chars().count() <= 100), "{screen}");
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(run.stderr.lines().all(|line| words(&screen).contains(&words(line))), "{screen}");
}
