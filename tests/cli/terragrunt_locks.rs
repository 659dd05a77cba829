//! The lock files of Terragrunt units.

use crate::messages::assert_messages;
use crate::modules::requires;
use crate::scene::Scene;
use crate::terragrunt::{WIDGET, generate, locked, source, terragrunt, widgets};
use crate::widget::{REPOSITORY, entry};

#[test]
fn what_cannot_be_computed_is_named_and_the_units_lock_is_mirrored_and_left_alone() {
    let scene = widgets();
    scene.sandbox.write("live/modules/a/main.tf", requires("acme/widget", "< 1.1"));
    let lock = entry(WIDGET, "1.1.0", &[]);
    scene.sandbox.write("live/app/.terraform.lock.hcl", &lock);
    let mut runs = Vec::new();
    for text in [
        source("../modules/${run_cmd(\"echo\", \"a\")}"),
        source("../modules/${get_env(\"MODULE\")}"),
        source("../modules/${get_env(\"TOFUMIRROR_PASSWORD\", \"a\")}"),
        source("../modules/a") + &generate("v.tf", &requires("acme/gadget", "${dependency.a.outputs.b}")),
        "include {\n  path = \"../absent.hcl\"\n}\n".to_owned(),
    ] {
        scene.sandbox.write("live/app/terragrunt.hcl", &text);
        runs.push(scene.run("publish live --to STORE").exits(1));
        assert!(scene.registry.tags(REPOSITORY).contains(&"1.1.0".to_owned()));
        runs.push(scene.run("check live --modules=all --from STORE").exits(1).stdout_has("unknown"));
        runs.push(scene.run("lock live --upgrade --remove-unused --from STORE"));
        assert_eq!(scene.sandbox.sh("find live -name .terraform.lock.hcl -exec cat {} +").stdout, lock, "{text}");
    }
    assert_messages!(runs, @"
    $ tofumirror publish live --to localhost:[PORT]/mirror
    error: live/app/terragrunt.hcl:2: the unit's source cannot be computed, because `run_cmd` runs a command, which tofumirror never does
      hint: the unit's locked providers are still mirrored, and its lock file is never changed; to cover all of it, make that value a constant or an environment variable
    publishing to `localhost:[PORT]/mirror`
    2 added, 1 failed

    $ tofumirror check live --modules=all --from localhost:[PORT]/mirror
    error: live/app/terragrunt.hcl:2: the unit's source cannot be computed, because `run_cmd` runs a command, which tofumirror never does
      hint: the unit's locked providers are still mirrored, and its lock file is never changed; to cover all of it, make that value a constant or an environment variable
    checked 2 root modules: 2 ok, 1 unknown

    $ tofumirror lock live --upgrade --remove-unused --from localhost:[PORT]/mirror
    warning: the lock file of `live/modules/a` is not written, because `live/app` may use the folder; if it is a root module, pass it on its own
    error: live/app/terragrunt.hcl:2: the unit's source cannot be computed, because `run_cmd` runs a command, which tofumirror never does
      hint: the unit's locked providers are still mirrored, and its lock file is never changed; to cover all of it, make that value a constant or an environment variable
    1 failed

    $ tofumirror publish live --to localhost:[PORT]/mirror
    error: live/app/terragrunt.hcl:2: the unit's source cannot be computed, because the environment variable `MODULE` is not set
      hint: set that variable as you do for Terragrunt; until then, only the unit's locked providers are mirrored
    publishing to `localhost:[PORT]/mirror`
    2 unchanged, 1 failed

    $ tofumirror check live --modules=all --from localhost:[PORT]/mirror
    error: live/app/terragrunt.hcl:2: the unit's source cannot be computed, because the environment variable `MODULE` is not set
      hint: set that variable as you do for Terragrunt; until then, only the unit's locked providers are mirrored
    checked 2 root modules: 2 ok, 1 unknown

    $ tofumirror lock live --upgrade --remove-unused --from localhost:[PORT]/mirror
    warning: the lock file of `live/modules/a` is not written, because `live/app` may use the folder; if it is a root module, pass it on its own
    error: live/app/terragrunt.hcl:2: the unit's source cannot be computed, because the environment variable `MODULE` is not set
      hint: set that variable as you do for Terragrunt; until then, only the unit's locked providers are mirrored
    1 failed

    $ tofumirror publish live --to localhost:[PORT]/mirror
    error: live/app/terragrunt.hcl:2: the unit's source cannot be computed, because `TOFUMIRROR_PASSWORD` is one of tofumirror's own variables
      hint: the unit's locked providers are still mirrored, and its lock file is never changed; to cover all of it, make that value a constant or an environment variable
    publishing to `localhost:[PORT]/mirror`
    2 unchanged, 1 failed

    $ tofumirror check live --modules=all --from localhost:[PORT]/mirror
    error: live/app/terragrunt.hcl:2: the unit's source cannot be computed, because `TOFUMIRROR_PASSWORD` is one of tofumirror's own variables
      hint: the unit's locked providers are still mirrored, and its lock file is never changed; to cover all of it, make that value a constant or an environment variable
    checked 2 root modules: 2 ok, 1 unknown

    $ tofumirror lock live --upgrade --remove-unused --from localhost:[PORT]/mirror
    warning: the lock file of `live/modules/a` is not written, because `live/app` may use the folder; if it is a root module, pass it on its own
    error: live/app/terragrunt.hcl:2: the unit's source cannot be computed, because `TOFUMIRROR_PASSWORD` is one of tofumirror's own variables
      hint: the unit's locked providers are still mirrored, and its lock file is never changed; to cover all of it, make that value a constant or an environment variable
    1 failed

    $ tofumirror publish live --to localhost:[PORT]/mirror
    warning: live/modules/a/main.tf:3: `registry.opentofu.org/acme/widget` is locked at 1.1.0, which no longer matches the constraints, so both that version and a matching one are selected
    error: live/app/terragrunt.hcl:4: the `generate` block `v_tf` cannot be computed, because a dependency's outputs are in its state, which is never read (live/app/terragrunt.hcl:7)
      hint: the unit's locked providers are still mirrored, and its lock file is never changed; to cover all of it, make that value a constant or an environment variable
    publishing to `localhost:[PORT]/mirror`
    2 unchanged, 1 failed

    $ tofumirror check live --modules=all --from localhost:[PORT]/mirror
    error: live/app/terragrunt.hcl:4: the `generate` block `v_tf` cannot be computed, because a dependency's outputs are in its state, which is never read (live/app/terragrunt.hcl:7)
    error: live/app: registry.opentofu.org/acme/widget: it is locked at 1.1.0, which does not match `< 1.1.0` (live/modules/a/main.tf:3)
      hint: run `tofumirror lock --upgrade` on this root module, or to move only this provider, `tofumirror upgrade registry.opentofu.org/acme/widget`
      hint: the unit's locked providers are still mirrored, and its lock file is never changed; to cover all of it, make that value a constant or an environment variable
    checked 1 root module: 1 unknown, 1 failed

    $ tofumirror lock live --upgrade --remove-unused --from localhost:[PORT]/mirror
    error: live/app/terragrunt.hcl:4: the `generate` block `v_tf` cannot be computed, because a dependency's outputs are in its state, which is never read (live/app/terragrunt.hcl:7)
      hint: the unit's locked providers are still mirrored, and its lock file is never changed; to cover all of it, make that value a constant or an environment variable
    1 failed

    $ tofumirror publish live --to localhost:[PORT]/mirror
    error: live/app/terragrunt.hcl:1: the included file cannot be computed, because there is no file `live/absent.hcl`
      hint: the unit's locked providers are still mirrored, and its lock file is never changed; to cover all of it, make that value a constant or an environment variable
    publishing to `localhost:[PORT]/mirror`
    2 unchanged, 1 failed

    $ tofumirror check live --modules=all --from localhost:[PORT]/mirror
    error: live/app/terragrunt.hcl:1: the included file cannot be computed, because there is no file `live/absent.hcl`
      hint: the unit's locked providers are still mirrored, and its lock file is never changed; to cover all of it, make that value a constant or an environment variable
    checked 2 root modules: 2 ok, 1 unknown

    $ tofumirror lock live --upgrade --remove-unused --from localhost:[PORT]/mirror
    warning: the lock file of `live/modules/a` is not written, because `live/app` may use the folder; if it is a root module, pass it on its own
    error: live/app/terragrunt.hcl:1: the included file cannot be computed, because there is no file `live/absent.hcl`
      hint: the unit's locked providers are still mirrored, and its lock file is never changed; to cover all of it, make that value a constant or an environment variable
    1 failed
    ");
}

#[test]
fn a_bump_in_a_generated_file_fails_check_until_it_is_locked() {
    let scene = widgets();
    let pin =
        |version| scene.sandbox.write("live/app/terragrunt.hcl", generate("v.tf", &requires("acme/widget", version)));
    scene.sandbox.require("set", &[("acme/widget", "1.0.0"), ("acme/widget", "2.0.0")]);
    scene.run("publish set --to STORE").success();
    scene.sandbox.use_mirror(&scene.store());
    pin("1.0.0");
    scene.run("lock live --from STORE").success();
    pin("2.0.0");
    terragrunt(&scene, "live/app", "init -lockfile=readonly").exits(1);
    assert_messages!(scene.run("check live --from STORE").exits(1), @"
    error: live/app: registry.opentofu.org/acme/widget: it is locked at 1.0.0, which does not match `2.0.0` (v.tf (generated by live/app/terragrunt.hcl:1):3)
      hint: run `tofumirror lock --upgrade` on this root module, or to move only this provider, `tofumirror upgrade registry.opentofu.org/acme/widget`
    checked 1 root module: 1 failed
    ");
    scene.run("lock live/app/terragrunt.hcl --upgrade --from STORE").success();
    scene.run("check live --from STORE").success();
    // Without `exec`, Terragrunt does not notice a change to the lock file alone of a unit that has no source.
    scene.sandbox.remove("live/app/.terragrunt-cache");
    terragrunt(&scene, "live/app", "init -lockfile=readonly").success();
}

#[test]
fn a_unit_whose_remote_source_is_not_mirrored_keeps_its_lock_entries() {
    let scene = widgets();
    scene.sandbox.write("live/app/terragrunt.hcl", source("github.com/acme/net?ref=v1"));
    scene.sandbox.write("live/app/.terraform.lock.hcl", format!("\n{}", entry(WIDGET, "1.1.0", &[])));
    scene.run("publish live --modules=false --to STORE").success();
    scene.run("lock live --modules=false --remove-unused --from STORE").success();
    assert_eq!(locked(&scene, "live/app"), ["acme/widget 1.1.0"]);
    assert_messages!(scene.run("check live --modules=all --from STORE").exits(1), @"
    error: live/app: git::github.com/acme/net v1: `localhost:[PORT]/mirror/tofumirror/git` does not have this git module with this `ref`
      hint: run `tofumirror publish` on this root module; if consumers reach the repository themselves, add it to `direct` in the settings file
    checked 1 root module: 1 ok, 1 missing
    ");
}

#[test]
fn lock_creates_no_file_in_a_folder_that_an_unread_unit_or_stack_may_use() {
    let pinned = generate("v.tf", &requires("acme/widget", "1.0.0"));
    let cases = [
        (
            ("mod/main.tf", &requires("acme/widget", "1.0.0")),
            ("app/terragrunt.hcl", &*source("../mod")),
            "--exclude app",
        ),
        (("mod/main.tf", &requires("acme/widget", "1.0.0")), ("app/terragrunt.hcl", "terraform {"), "--exclude app"),
        (("units/db/terragrunt.hcl", &pinned), ("app/terragrunt.stack.hcl", "unit {"), ""),
        (("terragrunt.hcl", &pinned), ("app/terragrunt.hcl", "include {"), ""),
    ];
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    let mut runs = Vec::new();
    for (used, user, flags) in cases {
        scene.sandbox.write(&format!("live/{}", used.0), used.1);
        scene.sandbox.write(&format!("live/{}", user.0), user.1);
        runs.push(scene.run(&format!("lock live --from STORE {flags}")));
        assert_eq!(scene.sandbox.sh("find live -name '*.lock.hcl'").stdout, "", "{user:?}");
        scene.run(&format!("lock live/{} --from STORE", used.0)).success().stdout_has("added");
        scene.sandbox.remove("live");
    }
    assert_messages!(runs, @r#"
    $ tofumirror lock live --from localhost:[PORT]/mirror --exclude app
    warning: the lock file of `live/mod` is not written, because another unit or stack uses the folder; if it is a root module, pass it on its own
    nothing to report

    $ tofumirror lock live --from localhost:[PORT]/mirror --exclude app
    warning: the lock file of `live/mod` is not written, because `live/app` may use the folder; if it is a root module, pass it on its own
    nothing to report

    $ tofumirror lock live --from localhost:[PORT]/mirror
    warning: the lock file of `live/units/db` is not written, because `live/app` may use the folder; if it is a root module, pass it on its own
    error: live/app/terragrunt.stack.hcl:1: a block or bracket opened here is not closed; add the closing one
      |     unit {
    to skip the folders that cannot be read, put this in a `tofumirror.hcl` in the set's folder:
      exclude = ["/app"]
    1 failed

    $ tofumirror lock live --from localhost:[PORT]/mirror
    warning: the lock file of `live` is not written, because `live/app` may use the folder; if it is a root module, pass it on its own
    error: live/app/terragrunt.hcl:1: a block or bracket opened here is not closed; add the closing one
      |     include {
    to skip the folders that cannot be read, put this in a `tofumirror.hcl` in the set's folder:
      exclude = ["/app"]
    1 failed
    "#);
}

#[test]
fn a_sources_lock_file_is_inherited_or_else_is_that_of_a_root() {
    let scene = widgets();
    scene.sandbox.require("live/base", &[("acme/widget", ">= 1.0")]);
    scene.sandbox.write("live/base/.terraform.lock.hcl", entry("registry.terraform.io/acme/widget", "1.1.0", &[]));
    scene.sandbox.write("live/app/terragrunt.hcl", source("../base"));
    scene.run("publish live --to STORE").success().lacks("is not read");
    scene.run("lock live --migrate --from STORE").success();
    assert_eq!(locked(&scene, "live/app"), ["acme/widget 1.1.0"]);
    assert!(scene.sandbox.read("live/app/.terraform.lock.hcl.terraform").contains("registry.terraform.io/acme/widget"));
    let check = scene.run("check live --json --from STORE").success();
    assert_eq!(check.column("root"), ["live/app", "live/base"]);
}
