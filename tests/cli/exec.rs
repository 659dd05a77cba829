//! `exec`: what real tofu and Terraform install through it, and what it says when they cannot.

use testkit::{Key, Module, Origin, Output, Release, tool};

use crate::messages::assert_messages;
use crate::modules::{call, requires};
use crate::scene::Scene;

impl Scene {
    /// Runs a command through `exec`, from the registry.
    #[track_caller]
    pub(crate) fn exec(&self, command: &str) -> Output {
        self.run(&format!("exec --from STORE -- {command}"))
    }

    /// Like [`Scene::run`] with a new plugin cache, so that the program downloads and checks each provider itself.
    #[track_caller]
    pub(crate) fn run_unlinked(&self, arguments: &str) -> Output {
        let cache = self.sandbox.sh("mktemp -d ~/plugins-XXXXXX").success().stdout;
        self.sandbox
            .command("tofumirror")
            .env("TF_PLUGIN_CACHE_DIR", cache.trim())
            .args(&self.with_store(arguments))
            .run()
    }
}

#[test]
fn both_programs_check_the_signature_and_write_the_lock_that_the_origin_gives() {
    let scene = Scene::with(&[]);
    scene.origin.add(&Release::new("hashicorp/random", "3.9.0").binary(tool("terraform-provider-random")));
    for folder in ["tofu", "terraform", "tofu-origin", "terraform-origin"] {
        scene.sandbox.write(&format!("{folder}/main.tf"), "resource \"random_pet\" \"it\" {}\n");
    }
    let store = "STORE/${hostname}/${namespace}/${type}";
    scene.run(&format!("publish tofu --for both --to {store}")).success();
    for program in ["tofu", "terraform"] {
        scene.sandbox.run(program, &format!("-chdir={program}-origin init")).success();
    }
    scene.origin.stop();

    for program in ["tofu", "terraform"] {
        let exec =
            |arguments| scene.run_unlinked(&format!("exec --from {store} -- {program} -chdir={program} {arguments}"));
        let init = exec("init").success().stdout_has(&format!("signed, key ID {}", Release::publisher().id()));
        assert_eq!(init.stderr, "");
        let lock = |folder: &str| scene.sandbox.read(&format!("{folder}/.terraform.lock.hcl"));
        assert_eq!(lock(program), lock(&format!("{program}-origin")));
        exec("providers lock -platform=linux_arm64").success();
        assert_eq!(lock(program).matches("h1:").count(), 2);
        exec("apply -auto-approve").success().stdout_has("1 added");
    }
    assert_eq!(scene.sandbox.proxy().refused(), [""; 0]);
}

#[test]
fn a_provider_without_a_signature_installs_as_unsigned_on_any_host() {
    let scene = Scene::with(&[]);
    let private = format!("{}/acme/widget", Origin::PRIVATE_HOST);
    scene.origin.add(&Release::new("acme/widget", "1.0.0"));
    scene.sandbox.require("app", &[("acme/widget", "1.0.0"), (&private, "1.0.0")]);
    scene.run("export app --for both --format filesystem-mirror --output tree").success();
    scene.run("export --from ./tree --output b.tar").success();
    scene.origin.stop();

    for program in ["tofu", "terraform"] {
        let run = scene.run(&format!("exec --from b.tar -- {program} -chdir=app init")).success();
        run.stdout_has(&format!("Installed {private} v1.0.0"))
            .stdout_has("Installed acme/widget v1.0.0")
            .lacks("key ID");
        scene.sandbox.sh("rm -r app/.terraform app/.terraform.lock.hcl").success();
    }
    let strict = scene.run("exec --require-signatures --from b.tar -- terraform -chdir=app init");
    assert_messages!(strict.exits(1), @"
    error: origin.example.com/acme/widget 1.0.0: a signature is required, but this copy of the release is unsigned: the mirror that it was read from has no checksum list or signature for it
    error: registry.terraform.io/acme/widget 1.0.0: a signature is required, but this copy of the release is unsigned: the mirror that it was read from has no checksum list or signature for it
    ");
}

#[test]
fn a_registry_whose_name_has_a_port_is_served() {
    let scene = Scene::with(&[]);
    scene.origin.add(&Release::new("acme/widget", "1.0.0"));
    scene.sandbox.require(".", &[(&format!("{}/acme/widget", scene.origin.host()), "1.0.0")]);
    scene.run("publish --to STORE").success();
    scene.origin.stop();
    scene.run_unlinked("exec --from STORE tofu init").success().stdout_has("signed, key ID");
    scene.sandbox.remove(".terraform");
    scene.exec("tofu init").success();
    assert!(scene.is_linked("."));
}

#[test]
fn a_checksum_list_that_tofu_cannot_read_is_not_given_to_it() {
    let scene = Scene::widgets(&["1.0.0", "2.0.0"]);
    scene.origin.add(&Release::new("acme/widget", "1.0.0").edit_sums(|list| list.replace('\n', "\n\n")));
    scene.origin.add(&Release::new("acme/widget", "2.0.0").edit_sums(|list| list.replace("  ", " *")));
    scene.run("publish --to STORE").success();
    scene.sandbox.require("blank", &[("acme/widget", "1.0.0")]);
    scene.exec("tofu -chdir=blank init").success().lacks("key ID");
    scene.sandbox.require("marked", &[("acme/widget", "2.0.0")]);
    scene.run_unlinked("exec --from STORE tofu -chdir=marked init").success().stdout_has("signed, key ID");
}

#[test]
fn a_pinned_key_is_enforced_by_both_protocols() {
    let (scene, private) = (Scene::widgets(&["1.0.0"]), format!("{}/acme/widget", Origin::PRIVATE_HOST));
    scene.sandbox.require("private", &[(&private, "1.0.0")]);
    scene.sandbox.require("public", &[("acme/widget", "1.0.0")]);
    let store = "STORE/${hostname}/${namespace}/${type}";
    scene.run(&format!("publish . --to {store}")).success();
    scene.origin.stop();
    // The script leaves the set, so the private host is not found, and is served as a network mirror.
    scene.sandbox.install_script("init", "tofu -chdir=$1 init");
    let exec = |root| scene.run(&format!("exec public --settings keys.hcl --from {store} -- init {root}"));
    scene.sandbox.write("keys.hcl", format!("signing_keys = [\"{}\"]\n", Key::plain().fingerprint()));
    let mut runs = Vec::new();
    for root in ["public", "private"] {
        runs.push(exec(root).exits(1));
    }
    assert_messages!(runs, @"
    $ tofumirror exec public --settings keys.hcl --from localhost:[PORT]/mirror/${hostname}/${namespace}/${type} -- init public
    error: registry.opentofu.org/acme/widget 1.0.0: it is signed by [FINGERPRINT], but `signing_keys` allows only [FINGERPRINT]
      hint: if the publisher confirms the new key, add it to `signing_keys`

    $ tofumirror exec public --settings keys.hcl --from localhost:[PORT]/mirror/${hostname}/${namespace}/${type} -- init private
    error: origin.example.com/acme/widget 1.0.0: it is signed by [FINGERPRINT], but `signing_keys` allows only [FINGERPRINT]
      hint: if the publisher confirms the new key, add it to `signing_keys`
    ");
    scene.sandbox.sh("cp keys.hcl public/tofumirror.hcl").success();
    assert_messages!(scene.run(&format!("exec --from {store} -- tofu -chdir=public init")).exits(1), @"
    error: registry.opentofu.org/acme/widget 1.0.0: it is signed by [FINGERPRINT], but `signing_keys` allows only [FINGERPRINT]
      hint: if the publisher confirms the new key, add it to `signing_keys`
    ");
    scene.sandbox.write("keys.hcl", format!("signing_keys = [\"{}\"]\n", Release::publisher().fingerprint()));
    exec("public").success();
    let private = scene.run_unlinked(&format!("exec public --settings keys.hcl --from {store} -- init private"));
    private.success().stdout_has("verified checksum");
}

#[test]
fn a_miss_is_named_with_its_remedy_and_the_origin_is_never_asked() {
    let scene = Scene::widgets(&["1.0.0"]);
    scene.origin.add(&Release::new("acme/widget", "1.1.0"));
    scene.origin.add(&Release::new("acme/gadget", "1.0.0"));
    for version in ["1.0.0", "2.0.0"] {
        scene.origin.add_module(&Module::new("acme/net/aws", version).file("main.tf", ""));
    }
    scene.sandbox.write("main.tf", call("net", "acme/net/aws", "1.0.0"));
    scene.run("publish --modules --to STORE").success();
    scene.origin.traffic().reset();

    let mut runs = Vec::new();
    for (number, (text, command)) in [
        (requires("acme/gadget", ">= 1.0"), "tofu init"),
        (requires("acme/widget", "1.1.0"), "tofu init"),
        (requires("acme/widget", "1.0.0"), "tofu providers lock -platform=darwin_arm64"),
        (requires("acme/widget", "1.0.0"), "terraform init"),
        (call("net", "acme/net/aws", "2.0.0"), "tofu init"),
    ]
    .into_iter()
    .enumerate()
    {
        scene.sandbox.write(&format!("root{number}/main.tf"), text);
        let exec = scene.sandbox.command("tofumirror").args(&format!("exec --from {} -- {command}", scene.store()));
        runs.push(exec.within(format!("root{number}")).run().exits(1));
    }
    assert_messages!(runs, @r#"
    $ tofumirror exec --from localhost:[PORT]/mirror -- tofu init
    error: registry.opentofu.org/acme/gadget: the mirror does not have it; it would be in `localhost:[PORT]/mirror/acme/gadget`, and main.tf:3 needs it
      hint: run `tofumirror publish` on this root module; if the mirror is published from a separate set, add to that: gadget-v1-0-0 = { source = "registry.opentofu.org/acme/gadget", version = ">= 1.0.0" }

    $ tofumirror exec --from localhost:[PORT]/mirror -- tofu init
    error: registry.opentofu.org/acme/widget 1.1.0: the mirror does not have this version; it has only 1.0.0
      hint: run `tofumirror publish` on this root module; if the mirror is published from a separate set, add to that: widget-v1-1-0 = { source = "registry.opentofu.org/acme/widget", version = "1.1.0" }

    $ tofumirror exec --from localhost:[PORT]/mirror -- tofu providers lock -platform=darwin_arm64
    error: registry.opentofu.org/acme/widget 1.0.0: `localhost:[PORT]/mirror/acme/widget:1.0.0` has no package for darwin_arm64
      hint: add that platform to `platforms` in `tofumirror.hcl`, and run `tofumirror publish`

    $ tofumirror exec --from localhost:[PORT]/mirror -- terraform init
    error: registry.terraform.io/acme/widget 1.0.0: the mirror does not have it; it would be in `localhost:[PORT]/mirror/acme/widget_terraform`, and main.tf:3 needs it
      hint: run `tofumirror publish --for terraform` on this root module; if the mirror is published from a separate set, add to that, in a folder that has a `.terraform-version` file: widget-v1-0-0 = { source = "registry.terraform.io/acme/widget", version = "1.0.0" }

    $ tofumirror exec --from localhost:[PORT]/mirror -- tofu init
    error: registry.opentofu.org/acme/net/aws: no version matches `2.0.0` (main.tf:1); the newest available is 1.0.0
      hint: run `tofumirror publish` on this root module
    "#);
    // Without a set, only the requests show what is missing.
    let blind = |root| scene.run(&format!("exec absent --from STORE -- tofu -chdir={root} init")).exits(1);
    assert_messages!(blind("root0"), @r#"
    error: registry.opentofu.org/acme/gadget: the mirror does not have it; it would be in `localhost:[PORT]/mirror/acme/gadget`
      hint: run `tofumirror publish` on this root module; if the mirror is published from a separate set, add to that: gadget = { source = "registry.opentofu.org/acme/gadget" }
    "#);
    assert_messages!(blind("root1"), @"warning: registry.opentofu.org/acme/widget: the command may need a version that the mirror does not have; it has only 1.0.0");
    assert_eq!(scene.origin.traffic().requests().len(), 0);
    assert_eq!(scene.sandbox.proxy().refused(), [""; 0]);
}

#[test]
fn a_failure_that_the_mirror_had_no_part_in_gets_no_comment() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    scene.sandbox.require("other", &[("acme/absent", "1.0.0")]);
    scene.sandbox.install_script("job", "tofu init && exit 5");
    assert_eq!(scene.exec("job").exits(5).stderr, "");
}

#[test]
fn what_is_direct_comes_from_its_origin_even_on_a_redirected_host() {
    let scene = Scene::with(&[("acme/widget", "1.0.0"), ("own/gadget", "1.0.0")]);
    scene.origin.add_module(&Module::new("own/net/aws", "1.0.0").file("main.tf", "# From the origin\n").in_header());
    scene.origin.require_api_token("origin-token");
    scene.sandbox.configure("credentials \"registry.opentofu.org\" {\n  token = \"origin-token\"\n}");
    scene.sandbox.write("main.tf", call("net", "own/net/aws", "1.0.0"));
    scene.sandbox.write("tofumirror.hcl", "direct = [\"registry.opentofu.org/own\"]\n");
    scene.run("publish --modules --to STORE").success();
    assert_eq!(scene.registry.repositories(), ["mirror/acme/widget"]);
    scene.origin.traffic().reset();

    scene
        .exec("tofu init")
        .success()
        .stdout_has("Installed own/gadget v1.0.0 (signed")
        .stdout_has("Installed acme/widget");
    assert_eq!(scene.sandbox.read(".terraform/modules/net/main.tf"), "# From the origin\n");
    assert_eq!(scene.origin.traffic().count(|request| request.path.contains("widget")), 0);
}
