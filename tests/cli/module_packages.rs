//! How a module's package is fetched and packed, and which download locations are rejected.

use std::io::{Cursor, Write};

use testkit::{Archive, Module, Origin, Output};

use crate::messages::assert_messages;
use crate::modules::call;
use crate::scene::Scene;

pub(crate) fn module(name: &str) -> Module {
    Module::new(&format!("acme/{name}/aws"), "1.0.0").file("main.tf", "")
}

/// Publishes a root that calls just this module, which must be `module(name)`.
pub(crate) fn publish(scene: &Scene, name: &str, module: &Module) -> Output {
    scene.origin.add_module(module);
    scene.sandbox.write("main.tf", call("it", &format!("acme/{name}/aws"), "1.0.0"));
    scene.run("publish main.tf --modules --json --retries 0 --to STORE")
}

/// `name mode content` for each entry of a published module's zip.
pub(crate) fn entries(scene: &Scene, name: &str) -> Vec<String> {
    let repository = format!("mirror/modules/acme/{name}/aws");
    let layer = &scene.registry.manifest(&repository, "1.0.0")["layers"][0];
    let mut zip =
        zip::ZipArchive::new(Cursor::new(scene.registry.blob(&repository, layer["digest"].as_str().unwrap()))).unwrap();
    let count = zip.len();
    let entry = |number| {
        let file = zip.by_index(number).unwrap();
        let head = format!("{} {:o}", file.name().unwrap(), file.unix_mode().unwrap() & 0o777);
        format!("{head} {}", std::io::read_to_string(file).unwrap()).trim_end_matches(' ').to_owned()
    };
    (0..count).map(entry).collect()
}

/// Runs a script in the folder that the origin serves below `/files/`, where git repositories speak dumb HTTP.
pub(crate) fn prepare(scene: &Scene, script: &str) {
    let functions = r#"
        git config --global user.name Publisher; git config --global user.email publisher@example.com
        start() { git init -q -b main "$1"; cd "$1"; : > main.tf; }
        link() { git update-index --add --cacheinfo "160000,$(git -C "../$3" rev-parse HEAD),$1"; mkdir -p "$1"
                 git config -f .gitmodules "submodule.$3.path" "$1"; git config -f .gitmodules "submodule.$3.url" "$2"; }
        finish() { git add -A; git commit -qm Release; git tag v1; git update-server-info; cd ..; }"#;
    scene.sandbox.sh(&format!("{functions}\ncd {}\n{script}", scene.origin.files().display())).success();
}

#[test]
fn every_kind_of_download_gives_the_same_unmodified_zip() {
    let scene = Scene::with(&[]);
    scene.sandbox.write("~/.gitconfig", "[core]\nautocrlf = true\nsymlinks = false\n");
    let deliveries: [fn(Module) -> Module; 4] =
        [|it| it, |it| it.by_tag().in_header(), |it| it.archive(Archive::Zip), |it| it.archive(Archive::TarGz)];
    let mut packages = Vec::new();
    for (number, deliver) in deliveries.into_iter().enumerate() {
        let name = format!("m{number}");
        let files = module(&name).executable("bin/run", "a\n").file(".hidden", "b\r\n").link("alias", "bin/run");
        let run = publish(&scene, &name, &deliver(files.link("tools", "bin").link("dangling", "nowhere")));
        packages.extend(run.success().stderr_has("\"dangling\" is left out").column("packages"));
        assert_eq!(
            entries(&scene, &name),
            [".hidden 644 b\r\n", "alias 755 a\n", "bin/run 755 a\n", "main.tf 644", "tools/run 755 a\n"]
        );
    }
    assert!(packages.iter().all(|package| *package == packages[0]));
}

#[test]
fn git_submodules_are_packed_at_their_commits() {
    let scene = Scene::with(&[]);
    let script = format!(
        "start leaf; printf pinned > data; finish
         start child; link 'deep er' {} leaf; finish
         start parent; link vendor/child ../../child/.git child; finish
         start local; link sub \"$PWD/../leaf\" leaf; finish
         cd leaf; printf later > data; git commit -qam Later; git update-server-info",
        scene.origin.url("/files/leaf/.git")
    );
    prepare(&scene, &script);
    let at = |name: &str, query: &str| {
        module(name).location(&format!("git::{}{query}", scene.origin.url(&format!("/files/{name}/.git"))))
    };
    publish(&scene, "parent", &at("parent", "?ref=v1")).success();
    let files = entries(&scene, "parent");
    assert!(files.contains(&"vendor/child/deep er/data 644 pinned".to_owned()), "{files:?}");
    assert!(!files.iter().any(|entry| entry.contains(".git/") || entry.contains(".git ")), "{files:?}");

    assert_messages!(publish(&scene, "local", &at("local", "?ref=v1")).exits(1), @r#"
    error: registry.opentofu.org/acme/local/aws 1.0.0: the submodule "sub" is not allowed: a git source must use HTTP(S) or SSH
    publishing to `localhost:[PORT]/mirror`
    1 failed
    "#);
    assert_messages!(publish(&scene, "leaf", &at("leaf", "?ref=v2")).exits(1), @"
    error: registry.opentofu.org/acme/leaf/aws 1.0.0: https://localhost:[PORT]/files/leaf/.git has no commit, tag or branch `v2`
      hint: ask the module's publisher to fix the release
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    publish(&scene, "leaf", &at("leaf", "")).success();
    assert_eq!(entries(&scene, "leaf"), ["data 644 later", "main.tf 644"]);
}

#[test]
fn archives_are_detected_by_content_and_checked_against_their_checksum() {
    let scene = Scene::with(&[]);
    prepare(
        &scene,
        "mkdir top-1.0; printf '#' > top-1.0/main.tf; ln top-1.0/main.tf top-1.0/twin.tf; tar -czf blob top-1.0; echo '<html>' > page",
    );
    let sum = testkit::file_sha256(scene.origin.files().join("blob"));
    let at = |sum: &str| module("net").location(&format!("/files/blob//*?archive=tar.gz&checksum=sha256:{sum}"));
    publish(&scene, "net", &at(&"0".repeat(64))).exits(3).stderr_has(&sum);
    assert_messages!(publish(&scene, "net", &module("net").location("/files/page")).exits(1), @"
    error: registry.opentofu.org/acme/net/aws 1.0.0: the module's archive is not a readable zip or tar: failed to read entire block
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    publish(&scene, "net", &at(&sum)).success().stdout_has("//top-1.0?tag=1.0.0");
    assert_eq!(entries(&scene, "net"), ["top-1.0/main.tf 644 #", "top-1.0/twin.tf 644 #"]);
}

#[test]
fn a_private_registrys_token_is_sent_for_its_archive_and_to_no_other_host() {
    let scene = Scene::with(&[]);
    let location = scene.origin.add_module(&module("net").archive(Archive::Zip));
    scene.origin.add_module(&module("net").location(location.strip_prefix(&scene.origin.url("")).unwrap()));
    scene.origin.require_api_token("hunter2");
    scene.origin.require_asset_token("hunter2");
    scene.sandbox.write("main.tf", call("it", &format!("{}/acme/net/aws", Origin::PRIVATE_HOST), "1.0.0"));
    assert_messages!(scene.run("build --modules").exits(1), @r#"
    error: origin.example.com/acme/net/aws: `origin.example.com` requires a token (401 Unauthorized)
      hint: set `TF_TOKEN_origin_example_com` or a `credentials "origin.example.com"` block in the CLI configuration
    writing to `.tofumirror`
    1 failed
    "#);
    let build = scene.sandbox.command("tofumirror").args("build --modules --verbose");
    build.env("TF_TOKEN_origin_example_com", "hunter2").run().success().lacks("hunter2");
    let stored: Vec<_> =
        scene.origin.traffic().requests().into_iter().filter(|it| it.path.starts_with("/storage/")).collect();
    assert!(matches!(&stored[..], [only] if !only.has_authorization), "{stored:?}");
}

#[test]
fn a_location_cannot_name_a_local_path_or_pass_options_to_git() {
    let scene = Scene::with(&[]);
    prepare(&scene, "start own; finish");
    let (own, host) = (scene.origin.files().join("own").display().to_string(), scene.origin.host());
    scene.sandbox.install_script("git", "case $* in *\" init \"*) ;; *) echo ran >> \"$HOME/git-ran\";; esac; exit 1");
    for location in [
        own.clone(),
        format!("file://{own}"),
        format!("file::{own}"),
        format!("git::file://{own}"),
        format!("git::{own}"),
        "git::ext::true".to_owned(),
        "git::--upload-pack=true".to_owned(),
        "git::ssh://-oBatchMode=yes/r".to_owned(),
        format!("git::https://{host}/files/own/.git?ref=--upload-pack=true"),
        format!("git::https://{host}/files/own/.git?sshkey=hunter2"),
        format!("git::https://{host}/files/own/.git//../.."),
    ] {
        publish(&scene, "net", &module("net").location(&location)).exits(1).lacks("hunter2");
    }
    assert!(!scene.sandbox.path("~/git-ran").exists() && scene.registry.repositories().is_empty());
}

#[test]
fn a_secret_in_a_location_is_not_printed() {
    let scene = Scene::with(&[]);
    let host = scene.origin.host();
    let mut runs = Vec::new();
    for location in [
        format!("git::https://user:hunter2@{host}/git/absent?ref=v1"),
        format!("git::https://hunter2@{host}/git/absent?ref=v1"),
        format!("https://{host}/files/absent.zip?token=hunter2"),
    ] {
        runs.push(publish(&scene, "net", &module("net").location(&location)).exits(1).lacks("hunter2"));
    }
    assert_messages!(runs, @"
    $ tofumirror publish main.tf --modules --json --retries 0 --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/net/aws 1.0.0: `git ls-remote` failed for https://localhost:[PORT]/git/absent: fatal: repository 'https://localhost:[PORT]/git/absent/' not found
      hint: check that `git ls-remote` can read this repository here; if consumers reach it themselves, add it to `direct` in the settings file
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish main.tf --modules --json --retries 0 --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/net/aws 1.0.0: `git ls-remote` failed for https://localhost:[PORT]/git/absent: fatal: repository 'https://localhost:[PORT]/git/absent/' not found
      hint: check that `git ls-remote` can read this repository here; if consumers reach it themselves, add it to `direct` in the settings file
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish main.tf --modules --json --retries 0 --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/net/aws 1.0.0: https://localhost:[PORT]/files/absent.zip: the server answered 404 Not Found
      hint: the source lists a file that does not exist; ask the publisher to fix the release, or leave out that platform or version
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
}

#[test]
fn no_link_or_name_can_point_outside_the_package() {
    let scene = Scene::with(&[]);
    let secret = scene.sandbox.write("secret", "mine").display().to_string();
    let linked = [&secret, "../../../../secret"].map(|target| module("net").link("leak", target));
    let linked =
        linked.into_iter().flat_map(|it| [it.clone().archive(Archive::Zip), it.clone().archive(Archive::TarGz), it]);
    let mut runs = Vec::new();
    for hostile in linked.chain([module("net").file("../planted", "").archive(Archive::Zip)]) {
        runs.push(publish(&scene, "net", &hostile).exits(1));
    }
    assert_messages!(runs, @r#"
    $ tofumirror publish main.tf --modules --json --retries 0 --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/net/aws 1.0.0: "leak" in the module is a link that leaves the package
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish main.tf --modules --json --retries 0 --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/net/aws 1.0.0: "leak" in the module is a link that leaves the package
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish main.tf --modules --json --retries 0 --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/net/aws 1.0.0: "leak" in the module is a link that leaves the package
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish main.tf --modules --json --retries 0 --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/net/aws 1.0.0: "leak" in the module is a link that leaves the package
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish main.tf --modules --json --retries 0 --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/net/aws 1.0.0: "leak" in the module is a link that leaves the package
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish main.tf --modules --json --retries 0 --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/net/aws 1.0.0: "leak" in the module is a link that leaves the package
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish main.tf --modules --json --retries 0 --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/net/aws 1.0.0: "../planted" in the module has a path that leaves the package
    publishing to `localhost:[PORT]/mirror`
    1 failed
    "#);
    assert!(scene.registry.repositories().is_empty());
}

#[test]
fn archive_and_git_bombs_are_rejected_before_they_are_unpacked() {
    let scene = Scene::with(&[]);
    let mut header = tar::Header::new_gnu();
    header.set_path("main.tf").unwrap();
    header.set_size(5 << 30);
    header.set_cksum();
    std::fs::write(scene.origin.files().join("huge.tar"), header.as_bytes()).unwrap();

    // An entry that claims one byte, in both of its headers, and inflates to a megabyte.
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file("main.tf", zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(&vec![b' '; 1 << 20]).unwrap();
    let mut liar = zip.finish().unwrap().into_inner();
    let central = liar.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
    for at in [22, central + 24] {
        liar[at..at + 4].copy_from_slice(&1_u32.to_le_bytes());
    }
    std::fs::write(scene.origin.files().join("liar.zip"), liar).unwrap();

    // Ten folders in each of six levels, from seven objects; then the same as a submodule.
    let script = r#"start wide; entry="100644 blob $(git hash-object -w main.tf)"
        for level in 1 2 3 4 5 6; do
          tree=$(for name in 0 1 2 3 4 5 6 7 8 9; do printf '%s\t%s\n' "$entry" $name; done | git mktree); entry="040000 tree $tree"
        done
        git update-ref HEAD "$(git commit-tree -m Release "$tree")"; git update-server-info; cd ..
        start carrier; link sub ../../wide/.git wide; finish"#;
    prepare(&scene, script);
    let git =
        |name: &str| module("net").location(&format!("git::{}", scene.origin.url(&format!("/files/{name}/.git"))));
    let doubling = (0..20).fold(module("net").file("20/file", ""), |module, level| {
        let next = format!("../{}", level + 1);
        module.link(&format!("{level}/a"), &next).link(&format!("{level}/b"), &next)
    });
    let mut runs = Vec::new();
    for bomb in [
        module("net").location("/files/huge.tar"),
        module("net").location("/files/liar.zip"),
        module("net").file(&("b/".repeat(2000) + "c"), "").archive(Archive::Zip),
        git("wide"),
        git("carrier"),
        doubling.archive(Archive::Zip),
    ] {
        runs.push(publish(&scene, "net", &bomb).exits(1));
    }
    assert_messages!(runs, @r#"
    $ tofumirror publish main.tf --modules --json --retries 0 --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/net/aws 1.0.0: the module is over the limit of 4 GiB and 100,000 entries
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish main.tf --modules --json --retries 0 --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/net/aws 1.0.0: the module's archive is not a readable zip or tar: "main.tf": File is larger than its declared uncompressed size
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish main.tf --modules --json --retries 0 --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/net/aws 1.0.0: "b/b/b/b/b/b/b/b/b/b/b/b/b/b/b/b/b/b/b/b/b/b/b/b/b/b/b/b/b/b/" in the module is over the limit of 1,024 bytes for a path
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish main.tf --modules --json --retries 0 --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/net/aws 1.0.0: the module is over the limit of 4 GiB and 100,000 entries
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish main.tf --modules --json --retries 0 --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/net/aws 1.0.0: the module is over the limit of 4 GiB and 100,000 entries
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish main.tf --modules --json --retries 0 --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/net/aws 1.0.0: the module is over the limit of 4 GiB and 100,000 entries
    publishing to `localhost:[PORT]/mirror`
    1 failed
    "#);
    assert_eq!(scene.sandbox.sh("find .tofumirror -type f -size +8").stdout, "");
}
