//! Real `tofu` and `terraform` install from the origin.

use tofumirror_testkit::{Archive, Key, Module, Origin, Release, Request, Sandbox, tool};

fn consumer_of(release: &Release) -> (Origin, Sandbox) {
    let origin = Origin::start();
    origin.add(release);
    let sandbox = Sandbox::for_tools(origin.address());
    sandbox.require(".", &[("acme/widget", "~> 1.0")]);
    (origin, sandbox)
}

fn widget() -> Release {
    Release::new("acme/widget", "1.0.0")
}

#[test]
fn tofu_runs_a_real_provider() {
    let origin = Origin::start();
    origin.add(&Release::new("hashicorp/random", "3.9.0").binary(tool("terraform-provider-random")));
    let sandbox = Sandbox::for_tools(origin.address());
    sandbox.write("main.tf", r#"resource "random_pet" "this" {}"#);
    sandbox.tofu("init").success().stdout_has(&format!("signed, key ID {}", Release::publisher().id()));
    sandbox.tofu("apply -auto-approve").success().stdout_has("1 added");
    assert_eq!(origin.traffic().count(Request::is_zip_download), 1);
}

#[test]
fn tofu_accepts_a_subkey_of_the_second_offered_key() {
    let key = Key::with_subkey();
    let (_origin, sandbox) = consumer_of(&widget().entry("docs/", "").signer(&key).offer(&[&Key::plain(), &key]));
    sandbox.tofu("init").success().stdout_has(&key.id());
}

#[test]
fn tofu_sees_that_a_key_has_expired() {
    for key in [Key::expired(), Key::used_after_expiry()] {
        let (_origin, sandbox) = consumer_of(&widget().signer(&key));
        let strict = sandbox.command("tofu").args("init").env("OPENTOFU_ENFORCE_GPG_EXPIRATION", "true");
        strict.run().exits(1).stderr_has("not signed with a valid signing key");
        sandbox.tofu("init").success().stdout_has(&key.id());
    }
}

#[test]
fn tofu_rejects_the_deliberately_invalid_releases() {
    for (release, complaint) in [
        (widget().signer(&Key::revoked()), "revoked"),
        (widget().offer(&[&Key::plain()]), "unknown issuer"),
        (widget().claim("shasum", "0".repeat(64)), "checksum"),
    ] {
        let (_origin, sandbox) = consumer_of(&release);
        sandbox.tofu("init").exits(1).stderr_has(complaint);
    }
}

#[test]
fn terraform_gets_its_own_registrys_release() {
    let (origin, sandbox) = consumer_of(&widget());
    let assets = origin.add(&Release::new("registry.terraform.io/acme/widget", "1.0.0"));
    origin.warn("acme/widget", "This provider has moved.");
    sandbox.run("terraform", "init").success().stdout_has("This provider has moved.");
    assert!(sandbox.read(".terraform.lock.hcl").contains(&assets.packages["linux_amd64"].sha256));
    assert_eq!(sandbox.proxy().refused(), [""; 0]);
}

#[test]
fn a_private_host_is_discovered_and_requires_its_token() {
    let (origin, sandbox) = consumer_of(&widget());
    origin.require_api_token("letmein");
    sandbox.require(".", &[(&format!("{}/acme/widget", Origin::PRIVATE_HOST), "")]);
    sandbox.tofu("init").exits(1).stderr_has("credentials");
    sandbox.command("tofu").args("init").env("TF_TOKEN_origin_example_com", "letmein").run().success();
}

#[test]
fn tofu_installs_modules_however_they_are_delivered() {
    let origin = Origin::start();
    let sandbox = Sandbox::for_tools(origin.address());
    let module = |version| Module::new("acme/net/aws", version).file("inner/main.tf", "# marker").subdirectory("inner");
    for (version, module) in [
        ("1.0.0", module("1.0.0")),
        ("2.0.0", module("v2.0.0").by_tag().in_header()),
        ("3.0.0", module("3.0.0").archive(Archive::Zip)),
        ("4.0.0", module("4.0.0").archive(Archive::TarGz)),
    ] {
        origin.add_module(&module);
        sandbox
            .write("main.tf", format!("module \"net\" {{\n source = \"acme/net/aws\"\n version = \"{version}\"\n}}"));
        sandbox.tofu("init").success();
        assert_eq!(sandbox.read(".terraform/modules/net/inner/main.tf"), "# marker");
        sandbox.remove(".terraform");
        origin.withdraw("acme/net/aws", if version == "2.0.0" { "v2.0.0" } else { version });
        sandbox.tofu("init").exits(1);
    }
}
