//! Files are downloaded from wherever tofu can download them, with the same logins and checks.

use std::fs;

use testkit::{Archive, Fault, Origin, Release};

use crate::messages::assert_messages;
use crate::module_packages::{entries, module, prepare, publish};
use crate::modules::call;
use crate::scene::Scene;

const ONE: &[(&str, &str)] = &[("acme/widget", "1.0.0")];

/// Whether real tofu installs the module that `main.tf` calls from its origin.
fn tofu_installs(scene: &Scene) -> bool {
    scene.sandbox.sh("rm -rf .terraform; tofu get").code == Some(0)
}

fn gzipped(scene: &Scene, bytes: impl AsRef<[u8]>) -> Vec<u8> {
    scene.sandbox.write("plain", bytes);
    scene.sandbox.sh("gzip -c plain > encoded").success();
    fs::read(scene.sandbox.path("encoded")).unwrap()
}

#[test]
fn a_netrc_login_goes_with_downloads_and_to_nothing_else() {
    let scene = Scene::with(ONE);
    scene.origin.add_module(&module("net").archive(Archive::Zip));
    scene.sandbox.write("main.tf", call("it", "acme/net/aws", "1.0.0"));
    scene.origin.require_download_login("me", "hunter2");
    let (host, login) = (scene.origin.host(), "login me password hunter2");
    let build = |text: String| {
        scene.sandbox.write("~/.netrc", text);
        scene.sandbox.sh("rm -rf .tofumirror ~/.cache; tofumirror build --modules --verbose").lacks("hunter2")
    };
    for (text, works) in [
        (format!("machine {host} {login}"), true),
        (format!("machine other.example.com login no\ndefault {login}"), true),
        (format!("machine localhost {login}"), false),
        (format!("machine {host} login me password wrong\ndefault {login}"), false),
    ] {
        scene.origin.traffic().reset();
        let run = build(text).exits(i32::from(!works));
        assert!(works || run.stderr.contains("`~/.netrc`"), "{run}");
        assert_eq!(scene.origin.traffic().count(|it| it.has_authorization && !it.path.starts_with("/assets/")), 0);
        assert_eq!(tofu_installs(&scene), works);
    }
    build(format!("\u{feff}# Mine\r\nmachine {host}\r\n\tlogin me\r\n\tpassword hunter2\r\n")).success();
    build(format!("machine {host}\npassword two hunter2")).exits(1).stderr_has(".netrc:2: expected a keyword");

    scene.sandbox.write("elsewhere", format!("machine {host} {login}"));
    scene.sandbox.sh("NETRC=elsewhere tofumirror build --modules").success().lacks("netrc");
}

#[test]
fn the_default_login_is_not_sent_where_none_is_needed() {
    let scene = Scene::with(ONE);
    scene.sandbox.write("~/.netrc", "default login anonymous password me@example.com");
    scene.run("build").success();
    assert_eq!(scene.origin.traffic().count(|it| it.has_authorization), 0);
}

#[test]
fn an_outdated_login_does_not_break_a_public_download() {
    let scene = Scene::with(ONE);
    scene.sandbox.write("~/.netrc", format!("machine {} login me password old", scene.origin.host()));
    scene.origin.traffic().inject_once("GET", "SHA256SUMS.sig", Fault::Status(401));
    scene.run("build").success();
    let requests = scene.origin.traffic().requests().into_iter();
    let signature = requests.filter(|it| it.path.starts_with("/assets/") && it.path.contains("SHA256SUMS.sig"));
    assert_eq!(signature.map(|it| it.has_authorization).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn a_registrys_token_does_not_displace_the_login_for_its_downloads() {
    let scene = Scene::with(&[]);
    prepare(&scene, "touch main.tf; tar -czf m.tgz main.tf");
    scene.origin.reply("/moved.tgz", 302, &[("location", "/módulo.tgz")], "");
    scene.origin.reply("/módulo.tgz", 200, &[], fs::read(scene.origin.files().join("m.tgz")).unwrap());
    scene.origin.require_api_token("token");
    scene.origin.require_download_login("me", "p@ss:hunter2");
    let host = Origin::PRIVATE_HOST;
    scene.sandbox.configure(&format!("credentials \"{host}\" {{ token = \"token\" }}"));
    scene.sandbox.write("main.tf", call("it", &format!("{host}/acme/net/aws"), "1.0.0"));
    for (user_info, password) in [("me:p%40ss%3Ahunter2@", "wrong"), ("", "p@ss:hunter2")] {
        scene.origin.add_module(&module("net").location(&format!("https://{user_info}{host}/moved.tgz")));
        scene.sandbox.write("~/.netrc", format!("machine {host} login me password {password}"));
        scene.sandbox.sh("rm -rf .terraform; tofu get").success();
        scene
            .sandbox
            .sh("rm -rf .tofumirror ~/.cache; tofumirror build --modules --verbose")
            .success()
            .lacks("hunter2");
    }
}

#[test]
fn a_page_may_name_the_next_location_in_a_header_or_a_meta_tag() {
    let scene = Scene::with(&[]);
    let files = module("other").file("top/sub/main.tf", "#");
    let (git, archive) = (scene.origin.add_module(&files), scene.origin.add_module(&files.archive(Archive::TarGz)));
    let tag = format!(r#"<html><head><meta name="terraform-get" content="{archive}//t*?a=1&amp;b=2"></head>"#);
    scene.origin.reply("/page", 200, &[], tag);
    scene.origin.reply("/first", 204, &[("x-terraform-get", &scene.origin.url("/page"))], "");
    scene.origin.reply("/git-page", 200, &[("x-terraform-get", &git)], "");
    let run = publish(&scene, "net", &module("net").location("/first//sub?key=a%2Bb")).success();
    assert!(run.column("source")[0].ends_with("//top/sub?tag=1.0.0"), "{run}");
    assert_eq!(scene.origin.traffic().count(|it| it.query == "key=a%2Bb&terraform-get=1"), 1);
    assert!(tofu_installs(&scene));
    publish(&scene, "vcs", &module("vcs").location("/git-page")).success();
    assert!(tofu_installs(&scene));
    assert_eq!(entries(&scene, "vcs"), entries(&scene, "net"));

    scene.origin.reply("/loop", 200, &[("x-terraform-get", &scene.origin.url("/loop"))], "");
    assert_messages!(publish(&scene, "bad", &module("bad").location("/loop")).exits(1), @"
    error: registry.opentofu.org/acme/bad/aws 1.0.0: the module's download location points to another more than 10 times
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    scene.origin.reply(
        "/local",
        200,
        &[("x-terraform-get", &format!("file://{}", scene.origin.files().display()))],
        "",
    );
    assert_messages!(publish(&scene, "bad", &module("bad").location("/local")).exits(1), @"
    error: registry.opentofu.org/acme/bad/aws 1.0.0: the module's download location is not allowed: only git and HTTP sources are supported, not local paths
      hint: if you trust the module, publish a copy with `tofumirror release module`
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
}

#[test]
fn an_archive_with_an_unusual_name_is_still_downloaded() {
    let scene = Scene::with(&[]);
    prepare(&scene, "touch main.tf; tar -czf blob main.tf");
    publish(&scene, "net", &module("net").location("/files/blob")).success();
    scene.origin.traffic().inject_once("GET", "/files/blob", Fault::Status(403));
    publish(&scene, "signed", &module("signed").location("/files/blob?signature=1")).success();
    scene.origin.traffic().assert_fault_fired();
}

#[test]
fn every_kind_of_checksum_is_checked() {
    let scene = Scene::with(&[]);
    prepare(
        &scene,
        "touch main.tf; tar -czf good.tgz main.tf; echo '#' > main.tf; mkdir bad; tar -czf bad/good.tgz main.tf
         for kind in md5 sha1 sha256 sha512; do ${kind}sum good.tgz > $kind; done; sha1sum --tag good.tgz > bsd",
    );
    let sum = |kind| fs::read_to_string(scene.origin.files().join(kind)).unwrap().split(' ').next().unwrap().to_owned();
    let list = |name| format!("file:{}/files/{name}", scene.origin.url(""));
    let checksums = [
        format!("md5:{}", sum("md5")),
        format!("SHA1:{}", sum("sha1")),
        sum("sha256"),
        sum("sha512"),
        list("md5"),
        list("bsd"),
    ];
    for (number, checksum) in checksums.iter().enumerate() {
        let name = &format!("m{number}");
        for (folder, code) in [("bad/", 3), ("", 0)] {
            let location = format!("/files/{folder}good.tgz?checksum={checksum}");
            publish(&scene, name, &module(name).location(&location)).exits(code);
            assert_eq!(tofu_installs(&scene), code == 0, "{location}");
        }
    }
    let run = publish(&scene, "net", &module("net").location("/files/good.tgz?checksum=crc32:00")).exits(1);
    assert_messages!(run, @"
    error: registry.opentofu.org/acme/net/aws 1.0.0: the module's download location is not allowed: its `checksum` is not an MD5, SHA-1, SHA-256 or SHA-512 checksum
      hint: if you trust the module, publish a copy with `tofumirror release module`
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
}

#[test]
fn a_subdirectory_pattern_must_match_one_folder() {
    let scene = Scene::with(&[]);
    let at = |pattern| {
        module("net").file("v1/a/main.tf", "").file("v1/b/main.tf", "").archive(Archive::Zip).subdirectory(pattern)
    };
    assert_messages!(publish(&scene, "net", &at("v*/*")).exits(1), @r#"
    error: registry.opentofu.org/acme/net/aws 1.0.0: "v*/*" in the module matches more than one file or folder, although the registry names it as the module's folder
    publishing to `localhost:[PORT]/mirror`
    1 failed
    "#);
    assert_messages!(publish(&scene, "net", &at("m*")).exits(1), @r#"
    error: registry.opentofu.org/acme/net/aws 1.0.0: "m*" in the module is not a folder, although the registry names it as the module's folder
    publishing to `localhost:[PORT]/mirror`
    1 failed
    "#);
    publish(&scene, "net", &at("*/[b-c]")).success().stdout_has("//v1/b?tag=1.0.0");
}

#[test]
fn gzip_content_encoding_is_undone() {
    let scene = Scene::with(ONE);
    let assets = scene.origin.add(&Release::new("acme/widget", "1.0.0").padding(3 << 20));
    let zip = &assets.packages["linux_amd64"].path;
    let path =
        |file: &std::path::Path| format!("/storage/{}", file.to_str().unwrap().rsplit_once("/storage/").unwrap().1);
    let encoded = |file| gzipped(&scene, fs::read(file).unwrap());
    let serve = |file, body| scene.origin.reply(&path(file), 200, &[("content-encoding", "gzip")], body);
    serve(&assets.sums, encoded(&assets.sums));
    serve(zip, encoded(zip)[..1000].to_vec());
    assert_messages!(scene.run("publish --to STORE").exits(1), @"
    error: registry.opentofu.org/acme/widget 1.0.0: https://127.0.0.1:[PORT]/storage/1/terraform-provider-widget_1.0.0_linux_amd64.zip: the response is not the gzip data that it claims to be
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    serve(zip, encoded(zip));
    scene.sandbox.tofu("providers lock -platform=linux_amd64").success();
    scene.origin.traffic().inject_once("GET", &path(zip), Fault::Cut);
    scene.run("publish --to STORE").success();
    scene.origin.traffic().assert_fault_fired();
    scene.run("verify --deep --from STORE").success();

    serve(&assets.sums, gzipped(&scene, vec![b' '; 33 << 20]));
    assert_messages!(scene.run("build --layout other").exits(1), @"
    error: registry.opentofu.org/acme/widget 1.0.0: https://127.0.0.1:[PORT]/storage/1/terraform-provider-widget_1.0.0_SHA256SUMS: the response is over the limit of 32 MiB
    writing to `other`
    1 failed
    ");
}

#[test]
fn loopback_is_never_reached_through_a_proxy() {
    let scene = Scene::with(ONE);
    let publish = scene.sandbox.command("tofumirror").args(&format!("publish --to {}", scene.store()));
    publish.without_env("NO_PROXY").run().success();
    assert!(scene.sandbox.proxy().tunnels().is_empty() && scene.sandbox.proxy().refused().is_empty());
}

#[test]
fn a_403_from_the_public_registry_does_not_ask_for_a_token() {
    let scene = Scene::with(ONE);
    scene.origin.traffic().inject(|_, _, _| Some(Fault::Status(403)));
    assert_messages!(scene.run("build").exits(1).lacks("token").lacks("TOKEN"), @"
    error: registry.opentofu.org/acme/widget 1.0.0: `registry.opentofu.org` refused the request (403 Forbidden), although the public registry needs no login
      hint: the server that its `host` block names is blocking this machine, has an outage, or is private and needs a login
    writing to `.tofumirror`
    1 failed
    ");
    scene.sandbox.require(".", &[(&format!("{}/acme/widget", Origin::PRIVATE_HOST), "1.0.0")]);
    assert_messages!(scene.run("build").exits(1), @r#"
    error: origin.example.com/acme/widget 1.0.0: `origin.example.com` requires a token (403 Forbidden)
      hint: set `TF_TOKEN_origin_example_com` or a `credentials "origin.example.com"` block in the CLI configuration
    writing to `.tofumirror`
    1 failed
    "#);

    // A `host` block can put a private registry in the public one's place.
    scene.sandbox.require(".", ONE);
    scene.origin.traffic().inject(|_, _, _| Some(Fault::Status(401)));
    assert_messages!(scene.run("build").exits(1), @r#"
    error: registry.opentofu.org/acme/widget 1.0.0: `registry.opentofu.org` requires a token (401 Unauthorized)
      hint: set `TF_TOKEN_registry_opentofu_org` or a `credentials "registry.opentofu.org"` block in the CLI configuration
    writing to `.tofumirror`
    1 failed
    "#);
}

#[test]
fn a_netrc_login_neither_breaks_a_signed_url_nor_is_hidden_when_it_is_rejected() {
    let scene = Scene::with(ONE);
    scene.sandbox.write("~/.netrc", format!("macdef init\n  \nmachine {} login me password old", scene.origin.host()));
    let mut runs = Vec::new();
    for (statuses, code) in [(vec![401, 404], 1), (vec![400], 0)] {
        let mut statuses = statuses.into_iter().map(Fault::Status);
        scene.origin.traffic().inject(move |_, _, path| path.ends_with("amd64.zip").then(|| statuses.next())?);
        runs.push(scene.run("build --platform linux_amd64").exits(code));
    }
    assert_messages!(runs, @"
    $ tofumirror build --platform linux_amd64
    error: registry.opentofu.org/acme/widget 1.0.0: https://localhost:[PORT]/assets/0/terraform-provider-widget_1.0.0_linux_amd64.zip: the server answered 401 Unauthorized
      hint: for a private origin, give this host a token with `TF_TOKEN_*` or a `credentials` block, or a login in `~/.netrc`
    writing to `.tofumirror`
    1 failed

    $ tofumirror build --platform linux_amd64
    writing to `.tofumirror`
    1 added
    ");
}
