//! `allow`.

use testkit::Module;

use crate::messages::assert_messages;
use crate::modules::{call, requires};
use crate::scene::Scene;
use crate::serve::Served;

#[test]
fn an_address_that_is_not_allowed_is_never_asked_for_whoever_needs_it() {
    let scene = Scene::with_git_hosts(&[("acme/widget", "1.0.0"), ("evil/widget", "1.0.0")]);
    let nested =
        requires("evil/widget", "~> 1.0") + &call("a", "evil/net/aws", "1.0.0") + &call("b", "github.com/evil/net", "");
    scene.origin.add_module(&Module::new("acme/net/aws", "1.0.0").file("main.tf", &nested));
    scene.sandbox.require("app", &[("acme/widget", "1.0.0")]);
    scene.sandbox.write("app/main.tf", call("net", "acme/net/aws", "1.0.0"));
    scene
        .sandbox
        .write("tofumirror.hcl", "modules = \"all\"\nallow = [\"acme/*\", \"acme/*/*\", \"github.com/acme/*\"]\n");
    let run = scene.run("publish --to STORE --json").exits(1);
    assert_eq!(run.column("status"), ["refused", "failed", "added", "refused", "refused"]);
    assert_messages!(run.stdout_has("\"used_by\": [ \"app\" ]"), @r#"
    error: git::github.com/evil/net HEAD: it is not allowed by the `allow` list at tofumirror.hcl:2
    error: registry.opentofu.org/acme/net/aws 1.0.0: it is held back, because it needs registry.opentofu.org/evil/widget, which failed
    error: registry.opentofu.org/evil/net/aws 1.0.0: it is not allowed by the `allow` list at tofumirror.hcl:2
    error: registry.opentofu.org/evil/widget: it is not allowed by the `allow` list at tofumirror.hcl:2
      hint: a module that is held back is added by the first run in which what it needs succeeds
      hint: if it is approved, add "evil/net/aws" to `allow`
      hint: if it is approved, add "evil/widget" to `allow`
      hint: if it is approved, add "github.com/evil/net" to `allow`
    publishing to `localhost:[PORT]/mirror`, with the settings in `tofumirror.hcl`
    1 added, 3 refused, 1 failed
    "#);
    assert_eq!(scene.origin.traffic().count(|request| request.path.contains("evil")), 0);
    scene.sandbox.write("net/main.tf", nested);
    scene.run("release module acme/net/aws 1.0.0 net --to STORE").success();
    assert_messages!(scene.run("check app --settings tofumirror.hcl --from STORE").exits(1).lacks("add to the set"), @r#"
    error: app: git::github.com/evil/net HEAD: it is not allowed by the `allow` list at tofumirror.hcl:2
      needed through: module `net` (app/main.tf:1) > module `b` (registry.opentofu.org/acme/net/aws 1.0.0//main.tf:10)
    error: app: registry.opentofu.org/evil/net/aws 1.0.0: it is not allowed by the `allow` list at tofumirror.hcl:2
      needed through: module `net` (app/main.tf:1) > module `a` (registry.opentofu.org/acme/net/aws 1.0.0//main.tf:6)
    error: app: registry.opentofu.org/evil/widget: it is not allowed by the `allow` list at tofumirror.hcl:2
      needed through: module `net` (app/main.tf:1)
      hint: if it is approved, add "evil/net/aws" to `allow`
      hint: if it is approved, add "evil/widget" to `allow`
      hint: if it is approved, add "github.com/evil/net" to `allow`
    checked 1 root module: 2 ok, 3 refused
    "#);
}

#[test]
fn what_entered_before_the_rule_is_listed_but_reaches_no_one() {
    let scene = Scene::with(&[("acme/widget", "1.0.0"), ("evil/widget", "1.0.0")]);
    scene.run("publish --to STORE").success();
    scene.run("export --output b.tar").success();
    scene.sandbox.write("tofumirror.hcl", "allow = [\"acme/*\"]\n");
    for command in [
        "import b.tar --to STORE-inside",
        "check . --from STORE",
        "check . --set .",
        "verify --from STORE",
        "doctor --to STORE",
    ] {
        let run = scene.run(&format!("{command} --json")).exits(1);
        assert!(run.column("status")[0] != "refused" && run.column("status")[1] == "refused", "{run}");
    }
    assert!(scene.registry.tags("mirror-inside/evil/widget").is_empty());
    scene.run("lock . --from STORE").exits(1).stdout_has("refused");
    assert_messages!(scene.run("list --all --from STORE").success(), @"
    warning: registry.opentofu.org/evil/widget 1.0.0: it is not allowed by the `allow` list at tofumirror.hcl:1
    2 present; [SIZE] in total
    ");
    assert_messages!(scene.exec("tofu init").exits(1).lacks("add to the set"), @r#"
    error: registry.opentofu.org/evil/widget 1.0.0: it is not allowed by the `allow` list at tofumirror.hcl:1
      hint: if it is approved, add "evil/widget" to `allow`
    "#);
    let served = Served::start(&scene, "STORE");
    for path in ["/v2/HOST/NAME/tags/list", "/v2/HOST/NAME/manifests/1.0.0", "/providers/HOST/NAME/1.0.0.json"] {
        let status = |name| served.get(&path.replace("HOST", "registry.opentofu.org").replace("NAME", name)).status;
        assert_eq!((status("acme/widget"), status("evil/widget")), (200, 404), "{path}");
    }
}
