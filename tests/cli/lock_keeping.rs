//! `lock` keeps what may be in use: the providers of a state, and a lock file that is a link.

use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;
use testkit::Release;

use crate::messages::assert_messages;
use crate::scene::Scene;
use crate::widget::LOCK;

/// `app` has locked the gadget and the widget, and now requires only the widget.
fn after_dropping_the_gadget() -> Scene {
    let both = [("acme/gadget", "1.0.0"), ("acme/widget", "1.0.0")];
    let scene = Scene::with(&both);
    scene.sandbox.require("app", &both);
    scene.run("publish app --to STORE").success();
    scene.run("lock app --from STORE").success();
    scene.sandbox.require("app", &both[1..]);
    scene
}

fn state_with(address: &str) -> String {
    json!({ "version": 4, "resources": [{ "provider": format!("module.old.provider[\"{address}\"].east") }] })
        .to_string()
}

#[test]
fn a_provider_that_only_the_state_needs_stays_until_its_resources_are_gone() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    scene.origin.add(&Release::new("hashicorp/random", "3.9.0").binary(testkit::tool("terraform-provider-random")));
    scene.sandbox.require("app", &[("acme/widget", "1.0.0")]);
    scene.sandbox.write("app/main.tf", "resource \"random_pet\" \"a\" {}\n");
    scene.run("publish app --to STORE --platform all").success();
    scene.run("lock app --from STORE").success();
    scene.sandbox.remove("app/versions.tf");
    scene.run("lock app --from STORE").success().stdout_has("removed");
    scene.sandbox.use_mirror(&scene.store());
    scene.sandbox.sh("cd app; tofu init; tofu apply -auto-approve; rm -r main.tf .terraform; touch empty.tf").success();

    for flags in ["--check", "", "--remove-unused"] {
        scene.run(&format!("lock app --from STORE {flags}")).success().stdout_has("unchanged").lacks("warning");
    }
    scene.sandbox.remove(LOCK);
    assert_messages!(scene.run("check app --from STORE-other").exits(1), @r#"
    error: app: registry.opentofu.org/hashicorp/random: the mirror does not have it; it would be in `localhost:[PORT]/mirror-other/hashicorp/random`, and app/terraform.tfstate:1 needs it
      hint: run `tofumirror publish` on this root module; if the mirror is published from a separate set, add to that: random = { source = "registry.opentofu.org/hashicorp/random" }
    checked 1 root module: 1 missing
    "#);
    scene.run("lock app --from STORE").success().stdout_has("added");
    scene.sandbox.sh("cd app; tofu init -lockfile=readonly; tofu apply -auto-approve").success();
    scene.run("lock app --from STORE").success().stdout_has("removed");
}

#[test]
fn the_state_is_found_in_every_workspace_and_where_a_local_backend_puts_it() {
    let scene = after_dropping_the_gadget();
    let (before, ours) = (scene.sandbox.read(LOCK), state_with("registry.opentofu.org/acme/gadget"));
    let backend = "terraform {\n backend \"local\" {\n path = \"../a.state\"\n workspace_dir = \"spaces\"\n}\n}";
    for (configuration, file, state) in [
        ("", "app/terraform.tfstate", state_with("registry.terraform.io/acme/gadget")),
        ("", "app/terraform.tfstate.d/staging/terraform.tfstate", format!("\u{feff}{ours}\r\n")),
        (backend, "a.state", ours.clone()),
        (backend, "app/spaces/staging/terraform.tfstate", ours.clone()),
    ] {
        scene.sandbox.write("app/backend.tf", configuration);
        scene.sandbox.write(file, state);
        scene.run("lock app --from STORE").success().lacks("warning");
        assert_eq!(scene.sandbox.read(LOCK), before, "{file}");
        scene.sandbox.remove(file);
    }
    scene.sandbox.write("app/backend.tf", "terraform {\n backend \"local\" {}\n}");
    scene.sandbox.write("app/terraform.tfstate", ours);
    scene.run("lock app --from STORE --remove-unused").success().lacks("removed");
    scene.sandbox.remove("app/terraform.tfstate");
    assert_messages!(scene.run("lock app --from STORE").success(), @"
    warning: app: registry.opentofu.org/acme/gadget 1.0.0: the root module no longer requires it, but its entry is kept, because the state may be anywhere, since the `local` backend has no constant `path`, and may still need it; to remove it, pass `--remove-unused`
    2 unchanged
    ");
    scene.sandbox.remove("app/backend.tf");
    scene.run("lock app --from STORE").success().stdout_has("removed");
}

#[test]
fn an_entry_is_kept_while_the_state_cannot_be_read() {
    let scene = after_dropping_the_gadget();
    let before = scene.sandbox.read(LOCK);
    let mut runs = Vec::new();
    for (file, content) in [
        ("app/backend.tf", "terraform {\n backend \"s3\" {}\n}"),
        ("app/backend.tf", "terraform {\n cloud {}\n}"),
        ("app/terragrunt.hcl", ""),
        ("app/terraform.tfstate", r#"{"encrypted_data": "hunter2"}"#),
        ("app/terraform.tfstate", r#"{"version": "hunter2"#),
    ] {
        scene.sandbox.write(file, content);
        for flags in ["--check", "", "--upgrade"] {
            let output = scene.run(&format!("lock app --from STORE {flags}")).success().lacks("hunter2");
            runs.push(output);
        }
        assert_eq!(scene.sandbox.read(LOCK), before);
        runs.push(scene.run("check app --from STORE").success());
        scene.run("lock app --from STORE --remove-unused").success().stdout_has("removed");
        assert!(!scene.sandbox.read(LOCK).contains("gadget"));
        scene.sandbox.write(LOCK, &before);
        scene.sandbox.remove(file);
    }
    assert_messages!(runs, @"
    $ tofumirror lock app --from localhost:[PORT]/mirror --check
    warning: app: registry.opentofu.org/acme/gadget 1.0.0: the root module no longer requires it, but its entry is kept, because the state is in the `s3` backend and may still need it; to remove it, pass `--remove-unused`
    2 unchanged

    $ tofumirror lock app --from localhost:[PORT]/mirror
    warning: app: registry.opentofu.org/acme/gadget 1.0.0: the root module no longer requires it, but its entry is kept, because the state is in the `s3` backend and may still need it; to remove it, pass `--remove-unused`
    2 unchanged

    $ tofumirror lock app --from localhost:[PORT]/mirror --upgrade
    warning: app: registry.opentofu.org/acme/gadget 1.0.0: the root module no longer requires it, but its entry is kept, because the state is in the `s3` backend and may still need it; to remove it, pass `--remove-unused`
    2 unchanged

    $ tofumirror check app --from localhost:[PORT]/mirror
    warning: `app` has `registry.opentofu.org/acme/gadget` only in its lock file, so that was not checked, but the state is in the `s3` backend and may still need it
    checked 1 root module: 1 ok

    $ tofumirror lock app --from localhost:[PORT]/mirror --check
    warning: app: registry.opentofu.org/acme/gadget 1.0.0: the root module no longer requires it, but its entry is kept, because the state is in the `cloud` backend and may still need it; to remove it, pass `--remove-unused`
    2 unchanged

    $ tofumirror lock app --from localhost:[PORT]/mirror
    warning: app: registry.opentofu.org/acme/gadget 1.0.0: the root module no longer requires it, but its entry is kept, because the state is in the `cloud` backend and may still need it; to remove it, pass `--remove-unused`
    2 unchanged

    $ tofumirror lock app --from localhost:[PORT]/mirror --upgrade
    warning: app: registry.opentofu.org/acme/gadget 1.0.0: the root module no longer requires it, but its entry is kept, because the state is in the `cloud` backend and may still need it; to remove it, pass `--remove-unused`
    2 unchanged

    $ tofumirror check app --from localhost:[PORT]/mirror
    warning: `app` has `registry.opentofu.org/acme/gadget` only in its lock file, so that was not checked, but the state is in the `cloud` backend and may still need it
    checked 1 root module: 1 ok

    $ tofumirror lock app --from localhost:[PORT]/mirror --check
    warning: app: registry.opentofu.org/acme/gadget 1.0.0: the root module no longer requires it, but its entry is kept, because the state may be in a backend, since there is a `terragrunt.hcl`, and may still need it; to remove it, pass `--remove-unused`
    2 unchanged

    $ tofumirror lock app --from localhost:[PORT]/mirror
    warning: app: registry.opentofu.org/acme/gadget 1.0.0: the root module no longer requires it, but its entry is kept, because the state may be in a backend, since there is a `terragrunt.hcl`, and may still need it; to remove it, pass `--remove-unused`
    2 unchanged

    $ tofumirror lock app --from localhost:[PORT]/mirror --upgrade
    warning: app: registry.opentofu.org/acme/gadget 1.0.0: the root module no longer requires it, but its entry is kept, because the state may be in a backend, since there is a `terragrunt.hcl`, and may still need it; to remove it, pass `--remove-unused`
    2 unchanged

    $ tofumirror check app --from localhost:[PORT]/mirror
    warning: `app` has `registry.opentofu.org/acme/gadget` only in its lock file, so that was not checked, but the state may be in a backend, since there is a `terragrunt.hcl`, and may still need it
    checked 1 root module: 1 ok

    $ tofumirror lock app --from localhost:[PORT]/mirror --check
    warning: app: registry.opentofu.org/acme/gadget 1.0.0: the root module no longer requires it, but its entry is kept, because the state in `app/terraform.tfstate` is encrypted and may still need it; to remove it, pass `--remove-unused`
    2 unchanged

    $ tofumirror lock app --from localhost:[PORT]/mirror
    warning: app: registry.opentofu.org/acme/gadget 1.0.0: the root module no longer requires it, but its entry is kept, because the state in `app/terraform.tfstate` is encrypted and may still need it; to remove it, pass `--remove-unused`
    2 unchanged

    $ tofumirror lock app --from localhost:[PORT]/mirror --upgrade
    warning: app: registry.opentofu.org/acme/gadget 1.0.0: the root module no longer requires it, but its entry is kept, because the state in `app/terraform.tfstate` is encrypted and may still need it; to remove it, pass `--remove-unused`
    2 unchanged

    $ tofumirror check app --from localhost:[PORT]/mirror
    warning: `app` has `registry.opentofu.org/acme/gadget` only in its lock file, so that was not checked, but the state in `app/terraform.tfstate` is encrypted and may still need it
    checked 1 root module: 1 ok

    $ tofumirror lock app --from localhost:[PORT]/mirror --check
    warning: app: registry.opentofu.org/acme/gadget 1.0.0: the root module no longer requires it, but its entry is kept, because the state in `app/terraform.tfstate` is not a valid state file and may still need it; to remove it, pass `--remove-unused`
    2 unchanged

    $ tofumirror lock app --from localhost:[PORT]/mirror
    warning: app: registry.opentofu.org/acme/gadget 1.0.0: the root module no longer requires it, but its entry is kept, because the state in `app/terraform.tfstate` is not a valid state file and may still need it; to remove it, pass `--remove-unused`
    2 unchanged

    $ tofumirror lock app --from localhost:[PORT]/mirror --upgrade
    warning: app: registry.opentofu.org/acme/gadget 1.0.0: the root module no longer requires it, but its entry is kept, because the state in `app/terraform.tfstate` is not a valid state file and may still need it; to remove it, pass `--remove-unused`
    2 unchanged

    $ tofumirror check app --from localhost:[PORT]/mirror
    warning: `app` has `registry.opentofu.org/acme/gadget` only in its lock file, so that was not checked, but the state in `app/terraform.tfstate` is not a valid state file and may still need it
    checked 1 root module: 1 ok
    ");
}

#[test]
fn a_kept_entry_does_not_have_to_be_in_the_mirror() {
    let scene = after_dropping_the_gadget();
    let before = scene.sandbox.read(LOCK);
    scene.sandbox.write("app/backend.tf", "terraform {\n backend \"s3\" {}\n}");
    scene.run("publish app/versions.tf --to STORE-small --platform all").success();
    assert_messages!(scene.run("lock app --from STORE-small").success(), @"
    warning: app: registry.opentofu.org/acme/gadget 1.0.0: `localhost:[PORT]/mirror-small/acme/gadget` has no tag `1.0.0`
    warning: app: registry.opentofu.org/acme/gadget 1.0.0: the root module no longer requires it, but its entry is kept, because the state is in the `s3` backend and may still need it; to remove it, pass `--remove-unused`
    1 updated, 1 unchanged
    ");
    let gadget = |text: &str| text.split("provider \"").find(|entry| entry.contains("gadget")).unwrap().to_owned();
    assert_eq!(gadget(&scene.sandbox.read(LOCK)), gadget(&before));
}

#[test]
fn a_linked_lock_file_stays_a_link_and_serves_every_root_that_shares_it() {
    let scene = Scene::with(&[("acme/gadget", "1.0.0"), ("acme/widget", "1.0.0")]);
    scene.run("publish --to STORE").success();
    std::fs::create_dir(scene.sandbox.path("common")).unwrap();
    let links = [("a", "acme/gadget"), ("b", "acme/widget")].map(|(root, source)| {
        scene.sandbox.require(root, &[(source, "1.0.0")]);
        let link = scene.sandbox.path(&format!("{root}/.terraform.lock.hcl"));
        symlink("../common/lock.hcl", &link).unwrap();
        link
    });
    let report = scene.run("lock a b --from STORE --json").success();
    assert_messages!(report, @"
    warning: `a`, `b` share one lock file but need different providers, so `init -lockfile=readonly` fails in each that does not need them all; give each its own file
    4 added
    ");
    assert_eq!(report.column("root"), ["a", "b", "a", "b"]);
    let (shared, both) = (scene.sandbox.path("common/lock.hcl"), scene.sandbox.read("common/lock.hcl"));
    assert!(both.contains("gadget") && both.contains("widget"));

    assert_messages!(scene.run("lock a --from STORE").success(), @"
    warning: a: registry.opentofu.org/acme/widget 1.0.0: the root module no longer requires it, but its entry is kept, because `a/.terraform.lock.hcl` is a symbolic link, so another root module may use the same file; to remove it, pass `--remove-unused`
    2 unchanged
    ");
    assert_eq!(scene.sandbox.read("common/lock.hcl"), both);
    std::fs::set_permissions(&shared, PermissionsExt::from_mode(0o660)).unwrap();
    scene.run("lock a --from STORE --remove-unused").success();
    assert!(!scene.sandbox.read("common/lock.hcl").contains("widget"));
    assert!(links.iter().all(|link| link.is_symlink()));
    assert_eq!(shared.metadata().unwrap().permissions().mode() & 0o777, 0o660);
    assert_eq!(scene.sandbox.sh("ls -A common").stdout, "lock.hcl\n");
}

#[test]
fn a_lock_file_that_a_root_outside_the_set_links_to_keeps_its_entries() {
    for start in ["touch tofumirror.hcl", "git init -q"] {
        let scene = Scene::with(&[("acme/gadget", "1.0.0"), ("acme/widget", "1.0.0")]);
        scene.run("publish --to STORE").success();
        scene.sandbox.require("a", &[("acme/gadget", "1.0.0")]);
        scene.sandbox.require("team/b", &[("acme/widget", "1.0.0")]);
        scene.sandbox.sh(&format!("{start}; rm versions.tf; ln -s ../../a/.terraform.lock.hcl team/b")).success();
        scene.run("lock --from STORE").success();
        let lock_a = || scene.sandbox.sh(&scene.with_store("cd a; tofumirror lock --from STORE")).success();
        lock_a().stderr_has("team/b/.terraform.lock.hcl` is a symbolic link");
        assert!(scene.sandbox.read("a/.terraform.lock.hcl").contains("widget"));

        scene.sandbox.remove("team");
        lock_a().stdout_has("removed");
    }
}
