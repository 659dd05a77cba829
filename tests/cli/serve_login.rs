//! `serve --tokens`: who is let in, and real clients with the configuration that `config` prints.

use std::time::Duration;

use testkit::{Module, Reply};

use crate::messages::assert_messages;
use crate::modules::{call, requires};
use crate::scene::Scene;
use crate::serve::{Served, WIDGET};
use crate::terragrunt::source;

pub(crate) const TOKEN: &str = "a-token-that-is-long-enough";
const RELEASE: &str = "/registry/registry.opentofu.org/acme/widget/1.0.0/download/linux";
const MODULE: &str = "/modules/registry.opentofu.org/acme/net/aws";

/// `app` needs one of each kind, and `b.tar` has them.
pub(crate) fn stocked() -> Scene {
    let scene = Scene::with_git_hosts(&[("acme/widget", "1.0.0")]);
    scene.commit("net", "v1", &[("main.tf", "")]);
    scene.origin.add_module(
        &Module::new("acme/net/aws", "1.0.0").subdirectory("a").file("a/main.tf", &requires("acme/widget", "1.0.0")),
    );
    scene.sandbox.write(
        "app/main.tf",
        call("a", "acme/net/aws", "1.0.0") + &call("b", "git@git.example.com:acme/net.git?ref=v1", ""),
    );
    scene.run("export app --for both --output b.tar --layout .tofumirror").success();
    scene.origin.stop();
    scene.sandbox.remove("~/.gitconfig");
    scene.sandbox.write("tokens", format!("\u{feff}# For CI\r\n{TOKEN}\r\n"));
    scene
}

pub(crate) fn with_token(served: &Served, path: &str, token: &str) -> Reply {
    served.ask("GET", path, &[("authorization", &format!("Bearer {token}"))])
}

/// The signed URL of the provider's zip, as the registry protocol gives it.
fn signed_zip(served: &Served) -> String {
    format!(
        "{RELEASE}/{}",
        with_token(served, &format!("{RELEASE}/amd64"), TOKEN).json()["download_url"].as_str().unwrap()
    )
}

#[test]
fn every_route_refuses_a_client_without_a_token() {
    let scene = stocked();
    let served = Served::start(&scene, "b.tar --tokens tokens");
    let zip = with_token(&served, &format!("{RELEASE}/amd64"), TOKEN).json()["shasum"].as_str().unwrap().to_owned();
    let below = |base: &str, names: &[&str]| names.iter().map(|name| format!("{base}/{name}")).collect::<Vec<_>>();
    let paths = [
        below(
            "",
            &[".well-known/terraform.json", "v2/", "git/git.example.com/acme/net/info/refs?service=git-upload-pack"],
        ),
        below(
            "",
            &["registry/registry.opentofu.org/acme/widget/versions", "modules/default/acme/net/aws/1.0.0/download"],
        ),
        below(WIDGET, &["tags/list", "manifests/1.0.0", &format!("blobs/sha256:{zip}")]),
        below("/providers/registry.opentofu.org/acme/widget", &["index.json", "1.0.0.json", &format!("{zip}.zip")]),
        below(RELEASE, &["amd64", "SHA256SUMS", "SHA256SUMS.sig", &format!("{zip}.zip")]),
        below(MODULE, &["versions", "1.0.0/download", "1.0.0/package.zip"]),
    ];
    for path in paths.concat() {
        assert!(with_token(&served, &path, TOKEN).status < 300, "{path}");
        for wrong in ["", &TOKEN[1..], &format!("{TOKEN}x"), "# For CI"] {
            assert_eq!(with_token(&served, &path, wrong).status, 401, "{path} with {wrong}");
        }
        for method in ["GET", "HEAD", "POST"] {
            assert_eq!(served.ask(method, &path, &[]).status, 401, "{method} {path}");
        }
    }
    assert_eq!(served.ask("POST", "/git/git.example.com/acme/net/git-upload-pack", &[]).status, 401);
    assert_eq!(served.get("/healthz").status, 200);
    served.process.terminate().success().lacks(TOKEN).lacks("warning");
}

#[test]
fn a_signed_url_opens_one_file_until_it_expires_or_its_token_is_removed() {
    let scene = stocked();
    let [served, brief] =
        ["", "--url-lifetime 1"].map(|flag| Served::start(&scene, &format!("b.tar --tokens tokens {flag}")));
    let (url, expiring) = (signed_zip(&served), signed_zip(&brief));
    assert!(served.get(&url).body.starts_with(b"PK"));
    assert_eq!((brief.get(&url).status, served.get(&url.replace('?', "%3F")).status), (200, 200));
    let (_, query) = url.split_once('?').unwrap();
    for other in [
        format!("{RELEASE}/amd64?{query}"),
        format!("{RELEASE}/SHA256SUMS?{query}"),
        url.replace("expires=", "expires=1"),
    ] {
        assert_eq!(served.get(&other).status, 401, "{other}");
    }
    std::thread::sleep(Duration::from_secs(2));
    assert_eq!(brief.get(&expiring).status, 401);

    scene.sandbox.write("tokens", "another-token-of-some-length\n");
    assert_eq!((served.get(&url).status, with_token(&served, "/v2/", TOKEN).status), (401, 401));
    assert_eq!(with_token(&served, "/v2/", "another-token-of-some-length").status, 200);
    scene.sandbox.remove("tokens");
    assert_eq!(with_token(&served, "/v2/", "another-token-of-some-length").status, 401);
    served.process.terminate().stderr_has("every client is refused").lacks(query);
}

#[test]
fn an_unusable_token_file_is_refused_at_the_start_without_being_quoted() {
    let scene = stocked();
    let mut runs = Vec::new();
    for content in [&b"# None\n"[..], b"ci s3cret\n", b"\xff\xfes\x003\x00"] {
        scene.sandbox.write("tokens", content);
        runs.push(scene.run("serve b.tar --listen 127.0.0.1:0 --tokens tokens").exits(2).lacks("s3cret"));
    }
    assert_messages!(runs, @"
    $ tofumirror serve b.tar --listen 127.0.0.1:0 --tokens tokens
    error: cannot use `--tokens`: `tokens` contains no token; write one on each line

    $ tofumirror serve b.tar --listen 127.0.0.1:0 --tokens tokens
    error: cannot use `--tokens`: `tokens` has a space or a character other than ASCII in the token on line 1

    $ tofumirror serve b.tar --listen 127.0.0.1:0 --tokens tokens
    error: cannot use `--tokens`: `tokens` is not UTF-8 (it may be UTF-16); save it as UTF-8
    ");
    scene
        .sandbox
        .command("tofumirror")
        .args("serve b.tar --listen 127.0.0.1:0")
        .env("TOFUMIRROR_TOKENS", "")
        .run()
        .exits(2);
    scene.sandbox.write("tokens", b"short # caf\xe9\n");
    Served::start(&scene, "b.tar --tokens tokens").process.terminate().stderr_has("fewer than 16 characters");
}

#[test]
fn every_client_installs_with_what_config_prints_and_a_token() {
    let scene = stocked();
    let (Served { host, process }, sandbox) = (Served::start(&scene, "b.tar --tokens tokens"), &scene.sandbox);
    sandbox.write("unit/terragrunt.hcl", source("tfr:///acme/net/aws?version=1.0.0"));
    let config =
        |flags: &str| scene.run(&format!("config app unit {flags} --from https://{host}/providers/")).success().stdout;
    sandbox.write("~/.gitconfig", config("--format git"));
    sandbox.write("~/.netrc", format!("machine 127.0.0.1 login any password {TOKEN}\n"));
    let printed = config("--for both --modules=all");
    sandbox.configure(&printed);
    sandbox.tofu("-chdir=app init").exits(1);

    let (blocks, variables) = printed.split_once("# For Terragrunt").unwrap();
    sandbox.configure(&blocks.replace("# If", "// If").replace("# ", "").replace("\"TOKEN\"", &format!("\"{TOKEN}\"")));
    for command in ["check", "lock --dry-run"] {
        scene.run(&format!("{command} app --from https://{host}/providers/")).success().stdout_has("acme/widget");
    }
    scene.calls("absent", &["git@git.example.com:acme/net.git?ref=v2"]);
    scene.run(&format!("check absent --from https://{host}/providers/")).exits(1).stdout_has("missing");
    for program in ["tofu", "terraform"] {
        sandbox.run(program, "-chdir=app init").success().stdout_has("Installed acme/widget");
        sandbox.run(program, "-chdir=app providers lock -platform=linux_arm64").success().stdout_has("signed, key ID");
        sandbox.sh("rm -r app/.terraform*").success();
    }
    assert!(variables.contains(&format!("TG_TF_DEFAULT_REGISTRY_HOST={host}\n")), "{variables}");
    let terragrunt =
        sandbox.command("terragrunt").env("TG_TF_DEFAULT_REGISTRY_HOST", &host).env("TG_TF_REGISTRY_TOKEN", TOKEN);
    terragrunt.args("--working-dir unit --non-interactive init").run().success();

    sandbox.require("plain", &[("acme/widget", "1.0.0")]);
    sandbox.use_mirror(&format!("{host}/registry.opentofu.org"));
    sandbox.docker_login(&host, "any", TOKEN);
    sandbox.tofu("-chdir=plain init").success();
    process.terminate().success().lacks(TOKEN).lacks("warning");
}

#[test]
fn config_warns_that_terragrunt_cannot_read_an_oci_mirror_and_git_needs_a_server() {
    let scene = Scene::with(&[]);
    scene.sandbox.write("unit/terragrunt.hcl", source("tfr:///acme/net/aws?version=1.0.0"));
    assert_messages!(scene.run("config unit --from STORE").success(), @"
    warning: `unit` has a `tfr://` source, and Terragrunt cannot download that if the CLI configuration has an `oci_mirror` block; run Terragrunt through `tofumirror exec` instead
    warning: there is no `host` block for modules, because tofu has no mirror setting for them; use `tofumirror exec`, or run `tofumirror serve` and pass `--from https://HOST/providers/`
    ");
    assert_messages!(scene.run("config --format git --from STORE").exits(2), @"
    error: git can fetch modules only from `tofumirror serve`
      hint: use `tofumirror exec`, or run `tofumirror serve` on the store and pass `--from https://HOST/providers/`
    ");
}
