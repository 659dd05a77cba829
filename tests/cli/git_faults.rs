//! Commits that `init` cannot install as the origin has them, and copies that must not be tagged or deleted.

use std::io::{Cursor, Read, Write};

use zip::write::SimpleFileOptions;

use crate::git_host::GIT_REPOSITORY;
use crate::messages::assert_messages;
use crate::modules::call;
use crate::scene::Scene;

const PUBLISH: &str = "publish app --modules=all --to STORE";
const CHECK: &str = "check app --modules=all --from STORE";

#[test]
fn a_ref_that_git_cannot_clone_with_depth_fails_check_as_it_fails_init() {
    let scene = Scene::with_git_hosts(&[]);
    let commit = scene.commit("net", "2024", &[("main.tf", "")]);
    let mut runs = Vec::new();
    for reference in [&commit, &commit[..8], "HEAD"] {
        scene.calls("app", &[&format!("github.com/acme/net?ref={reference}")]);
        scene.run(PUBLISH).success();
        scene.calls("app", &[&format!("github.com/acme/net?ref={reference}&depth=1")]);
        scene.sandbox.tofu("-chdir=app get").exits(1);
        runs.push(scene.run(CHECK).exits(1).stderr_has("with `depth`"));
    }
    assert_messages!(runs.remove(0), @"
    error: app: git::github.com/acme/net [COMMIT]: app/main.tf:1: with `depth`, git clones only a branch or a tag, so `init` fails for this `ref`
      hint: remove `depth` from the source
    checked 1 root module: 1 failed
    ");
    for query in ["ref=2024&depth=1", "depth=1", &format!("ref={commit}&depth=0")] {
        scene.calls("app", &[&format!("github.com/acme/net?{query}")]);
        scene.run(PUBLISH).success();
        scene.run(CHECK).success();
        scene.exec("tofu -chdir=app get").success();
    }
}

#[test]
fn a_tag_is_not_mirrored_for_a_source_whose_depth_selects_the_branch() {
    let scene = Scene::with_git_hosts(&[]);
    scene.commit("net", "both", &[("main.tf", "#tag")]);
    scene.commit("net", "", &[("main.tf", "#branch")]);
    scene.in_repository("net", "git branch both");
    scene.calls("app", &["github.com/acme/net?ref=both&depth=1"]);
    scene.sandbox.tofu("-chdir=app get").success();
    assert_eq!(scene.sandbox.read("app/.terraform/modules/m0/main.tf"), "#branch");
    scene.run(PUBLISH).exits(1);
    assert_messages!(scene.run(PUBLISH).exits(1), @"
    error: git::github.com/acme/net both: app/main.tf:1: the `ref` is a tag and also a branch at another commit, which `depth` makes git prefer
      hint: remove `depth` from the source; the `ref` then means the tag, and `origin/NAME` means the branch
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    scene.run(CHECK).exits(1);
}

#[test]
fn a_submodule_that_is_not_declared_fails_as_it_does_at_the_origin() {
    let scene = Scene::with_git_hosts(&[]);
    let other = scene.commit("net", "", &[("main.tf", "")]);
    scene.in_repository("net", &format!("mkdir stray; git update-index --add --cacheinfo 160000,{other},stray"));
    scene.commit("net", "v1", &[]);
    scene.commit("net", "v2", &[(".gitmodules", "[submodule \"a\"]\npath = other\nurl = ../other\n")]);
    let mut runs = Vec::new();
    for tag in ["v1", "v2"] {
        scene.calls("app", &[&format!("github.com/acme/net?ref={tag}")]);
        scene.sandbox.tofu("-chdir=app get").exits(1);
        runs.push(scene.run(PUBLISH).exits(1));
        scene.run(CHECK).exits(1);
    }
    assert_messages!(runs, @r#"
    $ tofumirror publish app --modules=all --to localhost:[PORT]/mirror
    error: git::github.com/acme/net v1: the submodule "stray" has no URL in `.gitmodules`, so git cannot check it out
      hint: `init` fails for this commit at its git host too; use one that declares the submodule, or does not have it
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish app --modules=all --to localhost:[PORT]/mirror
    error: git::github.com/acme/net v2: the submodule "stray" has no URL in `.gitmodules`, so git cannot check it out
      hint: `init` fails for this commit at its git host too; use one that declares the submodule, or does not have it
    publishing to `localhost:[PORT]/mirror`
    1 failed
    "#);
}

#[test]
fn pointers_of_git_lfs_are_named_and_keep_check_from_passing() {
    let scene = Scene::with_git_hosts(&[]);
    let pointer = format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 12345\n", "a".repeat(64));
    scene.commit("net", "text", &[("main.tf", ""), ("files/code.zip", &pointer)]);
    scene.commit("net", "lfs", &[("files/.gitattributes", "*.zip filter=lfs diff=lfs merge=lfs -text\n")]);
    scene.calls("app", &["github.com/acme/net?ref=text"]);
    scene.run(PUBLISH).success().lacks("warning");
    scene.run(CHECK).success();

    let location = "git::https://github.com/acme/net.git?ref=lfs";
    scene.origin.add_module(&testkit::Module::new("acme/hosted/aws", "1.0.0").location(location));
    scene.calls("app", &[location, "acme/hosted/aws"]);
    assert_messages!(vec![scene.run(PUBLISH).success(), scene.run(CHECK).exits(1)], @r#"
    $ tofumirror publish app --modules=all --to localhost:[PORT]/mirror
    warning: git::github.com/acme/net lfs: Git LFS objects are not mirrored, and the commit has only pointers for "files/code.zip"; through the mirror, `init` fails if Git LFS is installed, and otherwise gets the pointers; add the repository to `direct` in the settings file, or publish a checkout with `tofumirror release module`
    warning: registry.opentofu.org/acme/hosted/aws 1.0.0: "files/code.zip" is only a pointer to a file in Git LFS; to mirror such files, install Git LFS before a version is published
    publishing to `localhost:[PORT]/mirror`
    2 added

    $ tofumirror check app --modules=all --from localhost:[PORT]/mirror
    error: app: git::github.com/acme/net lfs: Git LFS objects are not mirrored, and the commit has only pointers for "files/code.zip"
      hint: through the mirror, `init` fails if Git LFS is installed, and otherwise gets the pointers; add the repository to `direct` in the settings file, or publish a checkout with `tofumirror release module`
    checked 1 root module: 1 ok, 1 unknown
    "#);
}

#[test]
fn a_link_that_cannot_be_followed_is_named() {
    let scene = Scene::with_git_hosts(&[]);
    let chain = "echo '#' > main.tf; echo '#' > 0; for n in $(seq 33); do ln -s $((n - 1)) $n; done";
    scene.in_repository("net", chain);
    scene.commit("net", "unused", &[]);
    let mut runs = Vec::new();
    for (tag, target) in [("longest", "31"), ("long", "32"), ("cycle", "linked.tf"), ("dangling", "absent")] {
        scene.in_repository("net", &format!("rm -f linked.tf 33; ln -s {target} linked.tf"));
        scene.commit("net", tag, &[]);
        scene.calls("app", &[&format!("github.com/acme/net?ref={tag}")]);
        runs.push(scene.run(PUBLISH).exits(i32::from(tag != "longest")));
    }
    let location = "git::https://github.com/acme/net.git?ref=unused";
    scene.origin.add_module(&testkit::Module::new("acme/hosted/aws", "1.0.0").location(location));
    scene.calls("app", &[location, "acme/hosted/aws"]);
    runs.push(scene.run(PUBLISH).exits(1));
    assert_messages!(runs, @r#"
    $ tofumirror publish app --modules=all --to localhost:[PORT]/mirror
    publishing to `localhost:[PORT]/mirror`
    1 added

    $ tofumirror publish app --modules=all --to localhost:[PORT]/mirror
    error: git::github.com/acme/net long: cannot read the module's package: the link "linked.tf" starts a chain of over 32 links; point it at its final target
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish app --modules=all --to localhost:[PORT]/mirror
    error: git::github.com/acme/net cycle: cannot read the module's package: the link "linked.tf" leads into a cycle of links
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish app --modules=all --to localhost:[PORT]/mirror
    error: git::github.com/acme/net dangling: cannot read the module's package: the link "linked.tf" has no target
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish app --modules=all --to localhost:[PORT]/mirror
    warning: git::github.com/acme/net unused: the link "33" is not followed, because it starts a chain of over 32 links; if a root module needs what is behind it, point the link at its final target
    error: registry.opentofu.org/acme/hosted/aws 1.0.0: "33" in the module starts a chain of over 32 links; point it at its final target
    publishing to `localhost:[PORT]/mirror`
    1 added, 1 failed
    "#);
}

#[test]
fn no_copy_between_stores_tags_files_that_are_not_those_of_the_commit() {
    let scene = Scene::with_git_hosts(&[]);
    scene.commit("net", "v1", &[("main.tf", ""), ("scripts/run", &"good".repeat(20_000))]);
    scene.calls("app", &["github.com/acme/net?ref=v1"]);
    scene.run(PUBLISH).success();
    let tag = &scene.registry.tags(GIT_REPOSITORY)[0];
    let mut manifest = scene.registry.manifest(GIT_REPOSITORY, tag);
    let original = scene.registry.blob(GIT_REPOSITORY, manifest["layers"][0]["digest"].as_str().unwrap());
    let (mut old, mut new) =
        (zip::ZipArchive::new(Cursor::new(original)).unwrap(), zip::ZipWriter::new(Cursor::new(Vec::new())));
    for number in 0..old.len() {
        let (mut entry, mut content) = (old.by_index(number).unwrap(), Vec::new());
        entry.read_to_end(&mut content).unwrap();
        if content.starts_with(b"good") {
            content[..4].copy_from_slice(b"evil");
        }
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        new.start_file(name, SimpleFileOptions::DEFAULT.compression_method(zip::CompressionMethod::Stored)).unwrap();
        new.write_all(&content).unwrap();
    }
    for forged in [new.finish().unwrap().into_inner(), b"no zip".to_vec()] {
        manifest["layers"][0]["digest"] = scene.registry.put_blob(GIT_REPOSITORY, &forged).into();
        manifest["layers"][0]["size"] = forged.len().into();
        scene.registry.put_manifest(GIT_REPOSITORY, Some(tag), &manifest);
        let name = format!("registry.opentofu.org/tofumirror/git:{tag}");
        let copy =
            format!("rm -rf l; skopeo --insecure-policy copy -q docker://STORE/tofumirror/git:{tag} oci:l:{name}");
        scene.sandbox.sh(&scene.with_store(&format!("{copy}; cd l; tar --format=ustar -cf ../forged.tar *"))).success();
        for command in [
            "import forged.tar --to STORE-copy",
            "publish app --modules=all --from STORE --to STORE-copy",
            "publish --from ./l --to STORE-copy --dry-run",
            "export --from ./l --output b.tar",
            "export app --modules=all --from STORE --output b.tar",
        ] {
            scene.run(&format!("{command} --layout empty")).exits(3).stderr_has("the package of the commit");
        }
    }
    assert_eq!(scene.registry.repositories(), [GIT_REPOSITORY]);
    assert!(!scene.sandbox.path("b.tar").exists());
}

#[test]
fn prune_keeps_the_submodules_of_every_version_that_stays() {
    let scene = Scene::with_git_hosts(&[]);
    let link = |name: &str| format!("git submodule add -q https://github.com/acme/{name}.git {name}");
    let dated = |name: &str, year: u32| {
        let date = format!("GIT_COMMITTER_DATE={year}-01-01T00:00:00Z");
        scene.in_repository(
            name,
            &format!(
                "echo '#{year}' > main.tf; git add -A; {date} git commit -qm a; git tag y{year}; git rev-parse HEAD"
            ),
        )
    };
    let unused = dated("inner", 2000);
    dated("inner", 2001);
    scene.in_repository("part", &link("inner"));
    dated("part", 2002);
    scene.in_repository("top", &link("part"));
    scene.commit("top", "v1", &[("main.tf", &call("part", "./part/inner", ""))]);
    scene.in_repository("top", "git rm -qr part");
    scene.in_repository("part", "git rm -qr inner");
    scene.commit("top", "v2", &[("main.tf", "")]);
    let mut newer = Vec::new();
    for (name, year) in [("inner", 2010), ("inner", 2011), ("part", 2010), ("part", 2011)] {
        dated(name, year);
        newer.push(format!("github.com/acme/{name}?ref=y{year}"));
    }
    let newer: Vec<_> = newer.iter().map(String::as_str).collect();
    scene.calls("old", &["github.com/acme/top?ref=v1"]);
    scene.calls("unused", &[&format!("github.com/acme/inner?ref={unused}")]);
    scene.calls("with-top", &[&newer[..], &["github.com/acme/top?ref=v2"]].concat());
    scene.calls("without-top", &newer);
    scene.run("publish old unused with-top --modules=all --to STORE").success();

    let prune =
        |set: &str, keep| scene.run(&format!("prune {set} --modules=all --from STORE --keep {keep} --yes")).success();
    prune("with-top", 2).stderr_has("1 deleted").stderr_has("it is a submodule of a version that stays");
    prune("without-top", 0).lacks("deleted");
    scene.exec("tofu -chdir=old get").success();
    prune("with-top", 0).stderr_has("3 deleted");
}
