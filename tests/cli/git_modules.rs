//! `--modules=all`: which commit a git source stands for, what is stored of it, and which sources are rejected.

use std::io::Cursor;

use testkit::{Fault, Front, Gate, Habits, Module, Request};

use crate::git_host::{GIT_REPOSITORY, commits};
use crate::messages::assert_messages;
use crate::module_packages::prepare;
use crate::modules::{call, requires, selected};
use crate::scene::Scene;

const PUBLISH: &str = "publish app --modules=all --json --retries 0 --to STORE";

/// Writes the objects of every stored commit into a new repository, with git itself, which recomputes each ID.
fn restore(scene: &Scene, options: &str) {
    for tag in scene.registry.tags(GIT_REPOSITORY) {
        let manifest = scene.registry.manifest(GIT_REPOSITORY, &tag);
        let zip = scene.registry.blob(GIT_REPOSITORY, manifest["layers"][0]["digest"].as_str().unwrap());
        zip::ZipArchive::new(Cursor::new(zip)).unwrap().extract(scene.sandbox.path("objects")).unwrap();
    }
    let script = format!(
        "git init -q {options} restored; cd restored
         for kind in blob tree commit; do git hash-object -w -t $kind ../objects/$kind/*; done
         ls ../objects/commit > .git/shallow"
    );
    scene.sandbox.sh(&script).success();
}

#[test]
fn a_commit_keeps_its_id_and_its_tree_and_loses_its_history() {
    let scene = Scene::with_git_hosts(&[]);
    scene.commit("net", "", &[("old-secret.txt", "from the history")]);
    scene.in_repository("net", "rm old-secret.txt; echo run > run; chmod +x run; ln -s run alias");
    let files = [("main.tf", ""), ("a b/é.txt", "x\r\n"), (".gitattributes", "*.tf export-ignore\n")];
    let commit = scene.commit("net", "v1", &files);
    scene.calls("app", &["github.com/acme/net?ref=v1"]);

    let run = scene.run(PUBLISH).success();
    assert_eq!(run.column("address"), ["git::github.com/acme/net"]);
    assert_eq!(commits(&run), [format!("v1 {commit}")]);
    assert_eq!(run.column("signature"), ["null"]);
    restore(&scene, "");
    let listing = format!("git ls-tree -r {commit}");
    let restored = scene.sandbox.sh(&format!("cd restored; git checkout -q {commit}; git fsck; {listing}")).success();
    assert_eq!(restored.stdout.trim(), scene.in_repository("net", &listing));
    assert_eq!(scene.sandbox.sh("ls objects/commit; grep -rl history objects || true").stdout.trim(), commit);
}

#[test]
fn every_spelling_is_one_repository_and_each_ref_is_fetched_once() {
    let scene = Scene::with_git_hosts(&[]);
    let commit = scene.commit("net", "v1", &[("main.tf", ""), ("parts/a/main.tf", "")]);
    let spellings = [
        "github.com/acme/net?ref=v1",
        "github.com/acme/net.git//parts/a?ref=v1",
        "github.com/acme/net/parts/a?ref=v1",
        "git@github.com:acme/net.git?ref=v1",
        "git::git@github.com:acme/net?ref=v1",
        "git::https://github.com/acme/net.git?depth=1&ref=v1",
        "git::ssh://git@github.com/acme/net//parts/a?ref=v1",
    ];
    for (number, source) in spellings.iter().enumerate() {
        scene.calls(&format!("app/{number}"), &[source]);
    }
    scene.calls("all", &spellings);
    scene.sandbox.tofu("-chdir=all get").success();
    let is_listing = |request: &Request| request.path.ends_with("/info/refs");

    scene.origin.traffic().reset();
    assert_eq!(commits(&scene.run(PUBLISH).success()), [format!("v1 {commit}")]);
    assert_eq!(scene.origin.traffic().count(is_listing), 2, "one `ls-remote` and one `fetch`");
    assert_eq!(scene.registry.repositories(), [GIT_REPOSITORY]);
}

#[test]
fn a_git_modules_providers_and_calls_join_the_set() {
    let scene = Scene::with_git_hosts(&[("acme/widget", "1.0.0"), ("acme/widget", "2.0.0"), ("acme/gadget", "1.0.0")]);
    scene.commit("leaf", "v3", &[("main.tf", &requires("acme/gadget", "1.0.0"))]);
    let inner = call("leaf", "git::https://git.example.com/acme/leaf.git?ref=v3", "");
    scene.origin.add_module(&Module::new("acme/inner/aws", "1.0.0").file("main.tf", &inner));
    let files = [
        ("main.tf", &*requires("acme/unused", "1.0.0")),
        ("parts/a/main.tf", &(call("inner", "acme/inner/aws", "") + &call("b", "../b", ""))),
        ("parts/b/main.tf", &requires("acme/widget", "< 2.0")),
    ];
    scene.commit("top", "v1", &files);
    scene.calls("app", &["github.com/acme/top//parts/a?ref=v1"]);

    let expected = ["acme/gadget 1.0.0", "acme/inner/aws 1.0.0", "acme/leaf v3", "acme/top v1", "acme/widget 1.0.0"];
    assert_eq!(selected(&scene.run(PUBLISH).success()), expected);
    scene.sandbox.tofu("-chdir=app init").success().stdout_has("Installed acme/widget v1.0.0");
    scene.sandbox.remove("app/.terraform.lock.hcl");
    scene.run("lock app --from STORE --layout other").success().lacks("warning:");
    scene.sandbox.use_mirror(&scene.store());
    scene.sandbox.remove("app/.terraform");
    scene.sandbox.tofu("-chdir=app init -lockfile=readonly").success();
}

#[test]
fn without_modules_one_line_counts_the_calls_and_no_git_host_is_asked() {
    let scene = Scene::with_git_hosts(&[("acme/widget", "1.0.0")]);
    scene.sandbox.require("app", &[("acme/widget", "1.0.0")]);
    scene.calls("app", &["github.com/acme/net?ref=v1", "github.com/acme/db"]);
    assert_messages!(scene.run("publish app --modules=false --to STORE").success(), @"
    warning: 2 module calls were skipped (such as app/main.tf:1), so those modules and the providers that only they require are left out; to include them, remove `modules = false` or `--modules=false`
    publishing to `localhost:[PORT]/mirror`
    1 added
    ");
    assert_eq!(scene.origin.traffic().count(|request| request.path.starts_with("/git/")), 0);
}

#[test]
fn a_ref_means_the_commit_that_tofu_checks_out() {
    let scene = Scene::with_git_hosts(&[]);
    let ids: Vec<_> = (0..4).map(|number| scene.commit("net", "", &[("main.tf", &format!("# {number}"))])).collect();
    let script = format!(
        "git tag both {0}; git branch both {1}; git branch topic/a {1}; git tag light {2}",
        ids[0], ids[1], ids[2]
    );
    scene.in_repository("net", &script);
    for reference in ["", "main", "both", "topic/a", "origin/HEAD", "light", "refs/tags/light", &ids[1], &ids[2][..8]] {
        let query = if reference.is_empty() { String::new() } else { format!("?ref={reference}") };
        scene.calls("app", &[&format!("git::https://git.example.com/acme/net{query}")]);
        let checkout = "tofu -chdir=app get -update >&2; git -C app/.terraform/modules/m0 rev-parse HEAD";
        let expected = scene.sandbox.sh(checkout).success().stdout;
        assert_eq!(scene.run(PUBLISH).success().column("commit"), [expected.trim()], "{reference}");
    }
}

#[test]
fn any_ref_and_path_fit_a_registry_with_immutable_tags_and_two_path_segments() {
    let scene = Scene::with_git_hosts(&[]);
    let (deep, long) = (format!("Group/_sub~group/{}", "n".repeat(150)), "x".repeat(200));
    let tags = ["v1+a", "v1_a", "V1_A", "team/v1", "übung", "a&b=#%", "$(id)", &long, &format!("{long}y")];
    let mut sources = Vec::new();
    for tag in tags {
        scene.commit(&deep, tag, &[("main.tf", &format!("# {tag}"))]);
        let escaped: String =
            tag.bytes().flat_map(|byte| format!("%{byte:02X}").into_bytes()).map(char::from).collect();
        sources.push(format!("git::https://git.example.com/acme/{deep}?ref={escaped}"));
    }
    scene.calls("app", &sources.iter().map(String::as_str).collect::<Vec<_>>());
    let habits = Habits { immutable_tags: Some(400), max_depth: Some(2), ..Habits::default() };
    let front = Front::with(&scene.registry, habits);
    let store = front.store("org/${namespace}-${type}");

    let published = commits(&scene.run(&PUBLISH.replace("STORE", &store)).success());
    assert_eq!(scene.registry.tags("org/tofumirror-git").len(), tags.len());
    assert!(tags.iter().all(|tag| published.iter().any(|item| item.starts_with(&format!("{tag} ")))), "{published:?}");
    scene.origin.stop();
    assert_eq!(commits(&scene.run(&format!("list app --modules=all --json --from {store}")).success()), published);
}

#[test]
fn pinned_refs_need_no_git_host_once_they_are_mirrored() {
    let scene = Scene::with_git_hosts(&[]);
    let commit = scene.commit("net", "v1", &[("main.tf", "")]);
    let sources = ["v1", &commit, &commit[..7]].map(|name| format!("github.com/acme/net?ref={name}"));
    scene.calls("app", &sources.each_ref().map(String::as_str));
    scene.run(PUBLISH).success();
    scene.sandbox.forget_downloads();
    scene.sandbox.install_script("git", "exit 1");
    let front = Front::start(&scene.registry);

    let rerun = scene.run(&PUBLISH.replace("STORE", &front.store("mirror"))).success();
    assert_eq!(rerun.column("status"), ["unchanged"; 3]);
    assert_eq!(front.traffic().count(Request::is_write), 0);
}

#[test]
fn consumers_of_a_branch_get_the_commit_that_was_mirrored_last_even_after_a_rewind() {
    let scene = Scene::with_git_hosts(&[]);
    let front = Front::with(&scene.registry, Habits { immutable_tags: Some(400), ..Habits::default() });
    let publish =
        |layout: &str| scene.run(&format!("{} --layout {layout}", PUBLISH.replace("STORE", &front.store("mirror"))));
    let served = || scene.run("export app --modules=all --json --from STORE --output b.tar").success().column("commit");
    scene.calls("app", &["github.com/acme/net?ref=main"]);

    let first = scene.commit("net", "", &[("main.tf", "# first")]);
    assert_eq!(publish("one").success().column("status"), ["added"]);
    assert_eq!(publish("two").success().column("status"), ["unchanged"]);
    let second = scene.commit("net", "", &[("main.tf", "# second")]);
    assert_eq!(commits(&publish("one").success()), [format!("main@{} {second}", &second[..12])]);
    assert_eq!(served(), [second]);

    scene.in_repository("net", &format!("git reset -q --hard {first}"));
    assert_eq!(publish("two").success().column("status"), ["added"]);
    assert_eq!(served(), [first]);
    assert_eq!(publish("one").success().column("status"), ["unchanged"]);
}

#[test]
fn submodules_are_mirrored_at_their_commits_and_their_files_are_read() {
    let scene = Scene::with_git_hosts(&[("acme/widget", "1.0.0")]);
    let inner = scene.commit("inner", "", &[("main.tf", &requires("acme/widget", "1.0.0"))]);
    scene.commit("inner", "", &[("main.tf", &requires("acme/later", "1.0.0"))]);
    let link = |path| format!("mkdir -p {path}; git update-index --add --cacheinfo 160000,{inner},{path}");
    scene.in_repository("top", &[link("vendor/inner"), link("unused")].join("\n"));
    let declared = "[submodule \"a\"]\n\tpath = vendor/inner\n\turl = ../inner.git\n\
                    [submodule \"b\"]\n\tpath = unused\n\turl = ../absent\n\tupdate = none\n";
    let top = scene.commit("top", "v1", &[(".gitmodules", declared), ("main.tf", &call("a", "./vendor/inner", ""))]);
    scene.calls("app", &["github.com/acme/top?ref=v1"]);

    let run = scene.run(PUBLISH).success();
    assert_eq!(commits(&run), [format!("{inner} {inner}"), format!("v1 {top}")]);
    assert_eq!(scene.registry.tags("mirror/acme/widget"), ["1.0.0"]);
    scene.sandbox.tofu("-chdir=app init").success().stdout_has("Installed acme/widget v1.0.0");

    scene.sandbox.write("direct.hcl", r#"direct = ["github.com/acme/inner"]"#);
    for source in ["github.com/acme/top?ref=v1", "github.com/acme/top//vendor/inner?ref=v1"] {
        scene.calls("partly", &[source]);
        let run = scene.run("build partly --modules=all --json --settings direct.hcl").success();
        assert_eq!(selected(&run), ["acme/top v1"]);
    }

    scene.calls("partly", &["github.com/acme/inner?ref=v1"]);
    scene.run("build partly --modules=all --settings direct.hcl").exits(2).stderr_has("selects no");

    // Only SSH works here, and the submodule's URL is relative.
    let https = format!("[url \"{}\"]\ninsteadOf = https://github.com/acme/\n", scene.origin.url("/git/absent/"));
    scene.sandbox.write("~/.config/git/config", https);
    scene.calls("app", &["github.com/acme/top?ref=v1", "git@github.com:acme/top.git?ref=v1"]);
    assert_eq!(commits(&scene.run("build app --modules=all --json --layout other").success()), commits(&run));
    scene.sandbox.remove("~/.config");

    scene.commit("top", "v2", &[(".gitmodules", &declared.replace("../inner.git", "/srv/inner"))]);
    scene.calls("app", &["github.com/acme/top?ref=v2"]);
    assert_messages!(scene.run(PUBLISH).exits(1), @r#"
    error: git::github.com/acme/top v2: the submodule "vendor/inner" is not allowed: a git source must use HTTP(S) or SSH
    publishing to `localhost:[PORT]/mirror`
    1 unchanged, 1 failed
    "#);
}

#[test]
fn the_artifact_is_the_same_from_a_dumb_server_and_with_other_git_settings() {
    let scene = Scene::with_git_hosts(&[]);
    scene.commit("net", "v1", &[("main.tf", "# one\n"), ("b/c.txt", "two\n"), ("a.txt", "two\n")]);
    scene.calls("app", &["github.com/acme/net?ref=v1"]);
    scene.run("export app --modules=all --output smart.tar --layout one").success();

    let repository = scene.origin.repositories().join("acme/net.git");
    prepare(
        &scene,
        &format!("git clone -q --bare {} acme/net; git -C acme/net update-server-info", repository.display()),
    );
    let settings = "[core]\nautocrlf = true\ncompression = 0\n[protocol]\nversion = 0\n";
    let config = scene.sandbox.read("~/.gitconfig").replace("/git/", "/files/") + settings;
    scene.sandbox.write("~/.gitconfig", config);
    scene.run("export app --modules=all --output dumb.tar --layout two").success();
    assert!(scene.origin.traffic().count(|request| request.path.starts_with("/files/acme/net/objects")) > 0);
    scene.sandbox.sh("cmp smart.tar dumb.tar").success();
}

#[test]
fn a_repository_with_sha256_ids_is_mirrored() {
    let scene = Scene::with_git_hosts(&[]);
    scene.in_repository("net", "rm -rf .git; git init -q -b main --object-format=sha256");
    let commit = scene.commit("net", "v1", &[("a/main.tf", "")]);
    scene.calls("app", &["github.com/acme/net//a?ref=v1"]);
    assert_eq!((commit.len(), scene.run(PUBLISH).success().column("commit")), (64, vec![commit.clone()]));
    restore(&scene, "--object-format=sha256");
    scene.sandbox.sh(&format!("git -C restored checkout -q {commit}; test -f restored/a/main.tf")).success();
}

#[test]
fn a_credential_in_a_source_is_used_and_never_stored_or_printed() {
    let scene = Scene::with_git_hosts(&[]);
    scene.commit("net", "v1", &[("main.tf", "")]);
    let url = scene.origin.url("/git/acme").replace("://", "://robot:hunter2@");
    scene.origin.require_download_login("robot", "hunter2");
    scene.calls(
        "app",
        &[&format!("git::{url}/net?ref=v1"), &format!("git::{url}/net?ref=v9"), &format!("git::{url}/gone")],
    );

    let run = scene.run(&format!("{PUBLISH} --verbose --summary summary.md")).exits(1).lacks("hunter2");
    assert_eq!(run.column("status"), ["failed", "added", "failed"], "{run}");
    assert!(scene.origin.traffic().count(|request| request.has_authorization) > 0);
    assert_eq!(scene.sandbox.sh("grep -rl hunter2 . ../tmp ../home").stdout, "./app/main.tf\n");
}

#[test]
fn a_source_that_cannot_be_followed_fails_only_itself_and_never_reaches_git() {
    let scene = Scene::with_git_hosts(&[("acme/widget", "1.0.0")]);
    scene.sandbox.require("app", &[("acme/widget", "1.0.0")]);
    scene.sandbox.install_script("git", "touch \"$HOME/ran\"");
    let mut runs = Vec::new();
    for source in [
        "git::file:///srv/net",
        "git::/srv/net",
        "git::ext::true",
        "git::ssh://-oOption=a/net",
        "github.com/acme/net?ref=--option",
        "github.com/acme/net?sshkey=hunter2",
        "github.com/acme/net//../..",
        "https://git.example.com/net.zip?token=hunter2",
        "s3::https://git.example.com/bucket/net.zip",
    ] {
        scene.calls("app", &[source]);
        let run = scene.run(PUBLISH).exits(1);
        runs.push(run.clone());
        assert_eq!(run.lacks("hunter2").column("status").iter().filter(|it| *it == "failed").count(), 1);
        let check = scene.run("check app --modules=all --json --from STORE").exits(1);
        assert!(check.column("status").contains(&"unknown".to_owned()), "{check}");
    }
    assert_messages!(runs, @"
    $ tofumirror publish app --modules=all --json --retries 0 --to localhost:[PORT]/mirror
    error: app/main.tf:1: the module `m0` is not mirrored, because a git source must use HTTP(S) or SSH
    publishing to `localhost:[PORT]/mirror`
    1 added, 1 failed

    $ tofumirror publish app --modules=all --json --retries 0 --to localhost:[PORT]/mirror
    error: app/main.tf:1: the module `m0` is not mirrored, because a git source must use HTTP(S) or SSH
    publishing to `localhost:[PORT]/mirror`
    1 unchanged, 1 failed

    $ tofumirror publish app --modules=all --json --retries 0 --to localhost:[PORT]/mirror
    error: app/main.tf:1: the module `m0` is not mirrored, because a git source must use HTTP(S) or SSH
    publishing to `localhost:[PORT]/mirror`
    1 unchanged, 1 failed

    $ tofumirror publish app --modules=all --json --retries 0 --to localhost:[PORT]/mirror
    error: app/main.tf:1: the module `m0` is not mirrored, because its host or user could be mistaken for a command-line option
      hint: if consumers can reach its host, add that to `direct` in the settings file; otherwise publish a copy with `tofumirror release module`
    publishing to `localhost:[PORT]/mirror`
    1 unchanged, 1 failed

    $ tofumirror publish app --modules=all --json --retries 0 --to localhost:[PORT]/mirror
    error: app/main.tf:1: the module `m0` is not mirrored, because its `ref` is not a commit, tag or branch
      hint: if consumers can reach its host, add that to `direct` in the settings file; otherwise publish a copy with `tofumirror release module`
    publishing to `localhost:[PORT]/mirror`
    1 unchanged, 1 failed

    $ tofumirror publish app --modules=all --json --retries 0 --to localhost:[PORT]/mirror
    error: app/main.tf:1: the module `m0` is not mirrored, because it has a git argument other than `ref` and `depth`
      hint: if consumers can reach its host, add that to `direct` in the settings file; otherwise publish a copy with `tofumirror release module`
    publishing to `localhost:[PORT]/mirror`
    1 unchanged, 1 failed

    $ tofumirror publish app --modules=all --json --retries 0 --to localhost:[PORT]/mirror
    error: app/main.tf:1: the module `m0` is not mirrored, because its subdirectory leaves the package
      hint: if consumers can reach its host, add that to `direct` in the settings file; otherwise publish a copy with `tofumirror release module`
    publishing to `localhost:[PORT]/mirror`
    1 unchanged, 1 failed

    $ tofumirror publish app --modules=all --json --retries 0 --to localhost:[PORT]/mirror
    error: app/main.tf:1: the module `m0` is not mirrored, because only registry and git sources can be mirrored, not HTTP, S3, GCS or Mercurial
      hint: if consumers can reach its host, add that to `direct` in the settings file; otherwise publish a copy with `tofumirror release module`
    publishing to `localhost:[PORT]/mirror`
    1 unchanged, 1 failed

    $ tofumirror publish app --modules=all --json --retries 0 --to localhost:[PORT]/mirror
    error: app/main.tf:1: the module `m0` is not mirrored, because only registry and git sources can be mirrored, not HTTP, S3, GCS or Mercurial
      hint: if consumers can reach its host, add that to `direct` in the settings file; otherwise publish a copy with `tofumirror release module`
    publishing to `localhost:[PORT]/mirror`
    1 unchanged, 1 failed
    ");
    assert_eq!(scene.registry.tags("mirror/acme/widget"), ["1.0.0"]);
    assert!(!scene.sandbox.path("~/ran").exists());
}

#[test]
fn a_missing_ref_folder_or_repository_is_named() {
    let scene = Scene::with_git_hosts(&[]);
    scene.commit("net", "v1", &[("main.tf", "")]);
    let mut runs = Vec::new();
    for source in [
        "github.com/acme/net?ref=v2",
        "github.com/acme/net?ref=0123456789abcdef0123456789abcdef01234567",
        "github.com/acme/net//absent?ref=v1",
        "github.com/acme/gone?ref=v1",
    ] {
        scene.calls("app", &[source]);
        runs.push(scene.run(PUBLISH).exits(1));
    }
    assert_messages!(runs, @"
    $ tofumirror publish app --modules=all --json --retries 0 --to localhost:[PORT]/mirror
    error: git::github.com/acme/net v2: https://github.com/acme/net has no commit, tag or branch `v2`
      hint: correct the `ref` in the module's source
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish app --modules=all --json --retries 0 --to localhost:[PORT]/mirror
    error: git::github.com/acme/net [COMMIT]: https://github.com/acme/net has no commit, tag or branch `[COMMIT]`
      hint: correct the `ref` in the module's source
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish app --modules=all --json --retries 0 --to localhost:[PORT]/mirror
    error: git::github.com/acme/net v1: the package has no folder `absent`, which app/main.tf:1 calls
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish app --modules=all --json --retries 0 --to localhost:[PORT]/mirror
    error: git::github.com/acme/gone v1: `git ls-remote` failed for https://github.com/acme/gone: fatal: repository 'https://localhost:[PORT]/git/acme/gone/' not found
      hint: check that `git ls-remote` can read this repository here; if consumers reach it themselves, add it to `direct` in the settings file
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    let tag_object = scene.in_repository("net", "git rev-parse v1");
    scene.calls("app", &[&format!("github.com/acme/net?ref={tag_object}")]);
    assert_messages!(scene.run(PUBLISH).exits(1), @"
    error: git::github.com/acme/net [COMMIT]: the `ref` [COMMIT] is the ID of an annotated tag, not of a commit; use the tag's name, or the commit [COMMIT]
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    scene.calls("app", &["github.com/acme/gone?ref=v1", "github.com/acme/gone?ref=v2"]);
    let run = scene.run(PUBLISH).exits(1).stderr_has("also in: git::github.com/acme/gone v");
    assert_eq!(run.stderr.matches("not found").count(), 1, "{run}");
}

#[test]
fn modules_that_call_each_other_are_read_once() {
    let scene = Scene::with_git_hosts(&[]);
    scene.commit("a", "v1", &[("main.tf", &call("b", "github.com/acme/b?ref=v1", ""))]);
    scene.commit("b", "v1", &[("main.tf", &call("a", "github.com/acme/a?ref=v1", ""))]);
    scene.calls("app", &["github.com/acme/a?ref=v1"]);
    assert_eq!(selected(&scene.run(PUBLISH).success()), ["acme/a v1", "acme/b v1"]);
}

#[test]
fn a_slow_repository_does_not_hold_up_another() {
    let (scene, gate) = (Scene::with_git_hosts(&[]), Gate::default());
    for name in ["a", "b"] {
        scene.commit(name, "v1", &[("main.tf", "")]);
    }
    scene.calls("app", &["github.com/acme/a?ref=v1", "github.com/acme/b?ref=v1"]);
    let mut hold = Some(Fault::Hold(gate.clone()));
    scene.origin.traffic().inject(move |_, _, _| hold.take());
    let build = scene.sandbox.command("tofumirror").args("build app --modules=all --timeout 600").spawn();
    gate.wait_for_request();
    scene.origin.traffic().wait_for(|request| request.method == "POST");
    gate.open();
    assert_messages!(build.wait().success(), @"
    writing to `.tofumirror`
    2 added
    ");
}

#[test]
fn a_few_objects_that_describe_a_huge_tree_are_over_the_limit() {
    let scene = Scene::with_git_hosts(&[]);
    let script = r#"entry="100644 blob $(git hash-object -w /dev/null)"
        for level in 1 2 3 4 5 6 7 8 9; do
          tree=$(printf "$entry\t%s\n" 0 1 2 3 4 5 6 7 8 9 | git mktree); entry="040000 tree $tree"
        done
        git update-ref HEAD "$(git commit-tree -m Release "$tree")""#;
    scene.in_repository("wide", script);
    scene.calls("app", &["github.com/acme/wide"]);
    assert_messages!(scene.run(PUBLISH).exits(1), @"
    error: git::github.com/acme/wide HEAD: the module is over the limit of 4 GiB and 100,000 entries
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    assert!(scene.registry.repositories().is_empty());
}

/// Stores are read by these tags, and a changed digest would be a conflict with every existing mirror.
#[test]
fn the_tags_and_digests_of_a_known_commit_never_change() {
    let scene = Scene::with_git_hosts(&[]);
    let script = "mkdir a; echo '# one' > main.tf; echo two > a/b; git add -A
        export GIT_AUTHOR_DATE='1600000000 +0000' GIT_COMMITTER_DATE='1600000000 +0000'
        git commit -qm Release; git tag Team/v1";
    scene.in_repository("net", script);
    scene.calls("app", &["github.com/acme/net?ref=Team/v1", "github.com/acme/net"]);
    let run = scene.run("build app --modules=all --json").success();
    let tags = run.column("reference").into_iter().map(|it| it.replace("registry.opentofu.org/tofumirror/git:", ""));
    assert_eq!(
        tags.collect::<Vec<_>>(),
        [
            "net-2fb6e7658d9304bd-head-b5180223165af358-1600000000-2f1bf199cc59",
            "net-2fb6e7658d9304bd-team_v1-d38446b793c61ef7"
        ]
    );
    assert_eq!(
        run.column("digest"),
        [
            "sha256:cd918c351817a628e1f6962b757ebb15a9d19b29b374d83283433e19987aee56",
            "sha256:269d3d72c0fff267292f162ec873b6be7ba16e7f4afcdd89fc3bcd58d142c83f"
        ]
    );
}
