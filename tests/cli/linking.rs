//! `exec` unpacks a provider once, and gives each root module hard links to it.

use std::os::unix::fs::MetadataExt;

use testkit::{Fault, Release, Sandbox, tool};

use crate::exec_cache::{downloads, stocked};
use crate::scene::Scene;
use crate::terragrunt::source;

const PROGRAM: &str = "providers/registry.opentofu.org/acme/widget/1.0.0/linux_amd64/terraform-provider-widget_v1.0.0";

impl Scene {
    /// Whether there are providers below `folder`, and all of their files are hard links to the cache's.
    pub(crate) fn is_linked(&self, folder: &str) -> bool {
        let inodes = |files: &str| self.sandbox.sh(&format!("find {files} -type f -printf '%i\\n'")).stdout;
        let own = inodes(&format!("{folder} -path '*/providers/*/*/*/*/*/*'"));
        let cached = inodes(&format!("{}/unpacked", Sandbox::CACHE));
        !own.is_empty() && own.lines().all(|inode| cached.lines().any(|it| it == inode))
    }

    /// Makes each folder a root module that needs the widget.
    fn widget_roots(&self, folders: &[&str]) {
        for folder in folders {
            self.sandbox.require(folder, &[("acme/widget", "1.0.0")]);
        }
    }
}

#[test]
fn a_real_provider_is_hashed_once_and_still_runs_without_the_cache_in_another_place() {
    let scene = Scene::with(&[]);
    scene.origin.add(&Release::new("hashicorp/random", "3.9.0").binary(tool("terraform-provider-random")));
    for program in ["tofu", "terraform"] {
        scene.sandbox.write(&format!("{program}/main.tf"), "resource \"random_pet\" \"it\" {}\n");
    }
    scene.run("publish --for both --platform linux_amd64 --to STORE").success();
    for program in ["tofu", "terraform"] {
        let traced = format!("strace -f -qq -e openat -o trace {program} -chdir={program} init");
        assert_eq!(scene.exec(&traced).success().stderr, "");
        let trace = scene.sandbox.read("trace");
        assert_eq!(trace.lines().filter(|it| it.contains("linux_amd64/terraform-provider-random")).count(), 1);
        assert!(scene.is_linked(program));
    }
    scene.run("trim --max-size 0").success();
    assert_eq!(scene.sandbox.sh("find ~/.cache -size +1k -type f").stdout, "");
    for program in ["tofu", "terraform"] {
        scene
            .sandbox
            .sh(&format!("mv {program} moved; {program} -chdir=moved apply -auto-approve; rm -r moved"))
            .success();
    }
}

#[test]
fn roots_that_a_script_starts_together_share_one_download() {
    let (scene, front, [zip]) = stocked(["acme/widget"]);
    scene.sandbox.forget_downloads();
    let roots = ["a", "b", "c", "d e", "f'g"];
    scene.widget_roots(&roots);
    scene.sandbox.install_script("tofu1.11.5", &format!("exec {} \"$@\"", tool("tofu").display()));
    let script = r#"tofu -chdir=a init & (cd b; tofu1.11.5 init) & TF_DATA_DIR=../data tofu -chdir=c init &
        tofu '-chdir=d e' init & tofu "-chdir=f'g" init -backend=false & wait"#;
    scene.sandbox.install_script("job", script);
    assert_eq!(scene.exec("job").success().stderr, "");
    assert_eq!(downloads(&front, &zip), 1);
    for folder in ["a", "b", "data", "d?e", "f?g"] {
        assert!(scene.is_linked(folder), "{folder}");
    }
    assert!(!scene.sandbox.path("c/.terraform").exists());
}

#[test]
fn terragrunt_units_are_linked_with_either_program_however_that_is_named() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    scene.sandbox.sh("mkdir module; mv versions.tf module").success();
    scene.sandbox.write("live/sourced/terragrunt.hcl", source("../../module"));
    scene.sandbox.write("live/own/terragrunt.hcl", "");
    scene.widget_roots(&["live/own"]);
    scene.run("publish --for both --to STORE").success();
    let path = tool("terraform").display().to_string();
    for (variable, flag) in
        [("", ""), (&*path, ""), ("", &format!("--tf-path {path}")), ("", &format!("--tf-path={path}"))]
    {
        let arguments =
            format!("exec --from STORE terragrunt run --all --non-interactive --working-dir live {flag} init");
        let command = scene.sandbox.command("tofumirror").args(&scene.with_store(&arguments));
        if variable.is_empty() { command } else { command.env("TG_TF_PATH", variable) }.run().success();
        assert!(scene.is_linked("live/sourced") && scene.is_linked("live/own"), "{variable} {flag}");
        scene.sandbox.sh("rm -r live/*/.terragrunt-cache live/*/.terraform*").success();
    }
}

#[test]
fn the_users_plugin_cache_plugin_folder_and_local_providers_are_left_to_the_program() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    scene.exec("tofu init").success();
    let again = |arguments: &str| {
        scene.sandbox.sh("rm -r .terraform").success();
        scene.exec(&format!("tofu init {arguments}")).success();
        scene.sandbox.sh("readlink .terraform/providers/*/*/*/*/*").stdout
    };
    scene.sandbox.sh("cp -r .terraform/providers local; mkdir plugins").success();
    assert!(again("-plugin-dir local").contains("/local/"));
    scene.sandbox.configure(&format!("plugin_cache_dir = \"{}\"", scene.sandbox.path("plugins").display()));
    assert!(again("").contains("/plugins/"));
    scene.sandbox.configure("provider_installation {\nfilesystem_mirror { path = \"local\" }\ndirect {}\n}");
    assert!(again("").contains("/local/"));
    scene.sandbox.configure("provider_installation {\ndev_overrides { \"acme/widget\" = \"local\" }\ndirect {}\n}");
    again("");
    assert!(!scene.is_linked("."));
}

#[test]
fn damage_in_one_root_reaches_no_later_one_even_if_its_time_is_put_back() {
    let (scene, front, [zip]) = stocked(["acme/widget"]);
    let overwrite = "printf X | dd of=$file conv=notrunc";
    let harms = [
        overwrite,
        "echo >>$file",
        "chmod -x $file",
        "chmod 777 $file",
        &format!("cp -p $file old; {overwrite}; touch -r old $file"),
        "touch $file",
    ];
    scene.exec("tofu init").success();
    let (intact, lock) =
        (scene.sandbox.read(&format!(".terraform/{PROGRAM}")), scene.sandbox.read(".terraform.lock.hcl"));
    for (number, harm) in harms.iter().enumerate() {
        let roots = ["harmed", "next", "last"].map(|name| format!("{name}{number}"));
        scene.widget_roots(&roots.each_ref().map(String::as_str));
        let [harmed, next, last] = &roots;
        let script = format!(
            "tofu -chdir={harmed} init; file={harmed}/.terraform/{PROGRAM}; {harm}\ntofu -chdir={next} init; tofu -chdir={last} init; tofu -chdir={harmed} init"
        );
        scene.sandbox.install_script("job", &format!("set -e; {script}"));
        scene.exec("job").success();
        for root in &roots {
            let file = format!("{root}/.terraform/{PROGRAM}");
            assert_eq!(scene.sandbox.read(&file), intact, "{root}");
            assert_eq!(scene.sandbox.path(&file).metadata().unwrap().mode() & 0o777, 0o755, "{root}");
            assert_eq!(scene.sandbox.read(&format!("{root}/.terraform.lock.hcl")), lock);
        }
        assert!(scene.is_linked(last) && scene.is_linked(harmed), "{harm}");
    }
    assert_eq!(downloads(&front, &zip), 1);
}

#[test]
fn a_program_that_downloads_other_bytes_does_not_write_them_into_other_roots() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    for build in ["first", "second"] {
        scene.origin.add(&Release::new("acme/widget", "1.0.0").entry("build", build));
        scene.run(&format!("publish --layout ./{build} --to STORE-{build}")).success();
    }
    scene.widget_roots(&["a", "b"]);
    for root in ["a", "b"] {
        scene.run(&format!("exec --from STORE-first tofu -chdir={root} init")).success();
    }
    // A lock file that is a link is left to the program.
    scene.sandbox.sh("ln -sf absent a/.terraform.lock.hcl").success();
    scene.run("exec --from STORE-second tofu -chdir=a init").success().stdout_has("Installed acme/widget");
    assert_eq!(scene.sandbox.sh("cat [ab]/.terraform/providers/*/*/*/*/*/build").stdout, "secondfirst");

    // No request shows that it installs from a folder.
    scene.run("export versions.tf --from STORE-second --format filesystem-mirror --output tree").success();
    scene.sandbox.sh("rm -r a/.terraform*").success();
    scene.run("exec --from STORE-first tofu -chdir=a init").success();
    scene.sandbox.remove("a/.terraform.lock.hcl");
    scene.run("exec --from STORE-first tofu -chdir=a init -plugin-dir=../tree").success();
    assert_eq!(scene.sandbox.sh("cat [ab]/.terraform/providers/*/*/*/*/*/build").stdout, "secondfirst");
}

#[test]
fn a_cache_on_another_file_system_gives_copies() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    let script = format!(
        "export XDG_CACHE_HOME=$(mktemp -d /dev/shm/tofumirror-XXXXXX); trap 'rm -r $XDG_CACHE_HOME' EXIT
        test $(stat -c %d .) != $(stat -c %d $XDG_CACHE_HOME)
        tofumirror exec --from {} tofu init; stat -c 'links: %h, mode: %a' .terraform/{PROGRAM}",
        scene.store()
    );
    scene.sandbox.sh(&script).success().stdout_has("previously-installed").stdout_has("links: 1, mode: 755");
}

#[test]
fn a_killed_run_and_a_full_disk_leave_nothing_half_made() {
    let (scene, front, _) = stocked(["acme/other"]);

    let release = Release::new("acme/widget", "1.0.0")
        .platforms(&["linux_amd64"])
        .entry("zeros", vec![0; 20 << 20])
        .padding(3 << 20);
    let zip = release.write(scene.sandbox.path("release")).packages["linux_amd64"].sha256.clone();
    scene.sandbox.write("key.asc", Release::publisher().armor());
    scene.run("release provider acme/widget release --signing-key key.asc --to STORE").success();
    scene.widget_roots(&["."]);
    scene.sandbox.forget_downloads();
    let is_clean = || scene.sandbox.sh("ls -A ~/.cache/tofumirror/unpacked .terraform.lock.hcl").stdout.is_empty();

    front.traffic().inject_once("GET", &zip, Fault::Stall);
    let run = scene.sandbox.command("tofumirror").args(&scene.with_store("exec --from STORE tofu init")).spawn();
    scene.sandbox.sh("until find ~/.cache -size +15M | grep -q .; do sleep 0.05; done").success();
    run.kill();
    assert!(is_clean());

    // With no room for the zip, and then with none for what is in it.
    for (megabytes, message) in [(1, "File too large"), (10, "file too large")] {
        let limited = format!("trap '' XFSZ; ulimit -f {}; tofumirror exec --from STORE tofu init", megabytes * 2048);
        scene.sandbox.sh(&scene.with_store(&limited)).exits(1).stderr_has(message);
        assert!(is_clean());
    }
    scene.exec("tofu init").success();
    assert!(scene.is_linked("."));
    assert_eq!(scene.sandbox.sh("ls -A ~/.cache/tofumirror/ingest").stdout, "");
}

#[test]
fn a_bundle_and_a_layout_are_linked_from_but_no_store_answers_for_another() {
    let (scene, front, [zip]) = stocked(["acme/widget"]);
    scene.run("export --from STORE --output b.tar").success();
    scene.run("publish --from STORE --to ./layout").success();
    scene.run("publish --from STORE --to ./damaged").success();
    scene.sandbox.sh(&format!("printf X | dd of=damaged/blobs/sha256/{zip} bs=1 seek=500 conv=notrunc")).success();
    scene.sandbox.forget_downloads();
    front.traffic().reset();
    for (root, store) in [("a", "b.tar"), ("b", "./layout"), ("c", "STORE")] {
        scene.widget_roots(&[root]);
        scene.run(&format!("exec --from {store} tofu -chdir={root} init")).success();
    }
    assert!(["a", "b", "c"].iter().all(|root| scene.is_linked(root)));
    assert_eq!(downloads(&front, &zip), 1);
    scene.run("exec --from ./damaged tofu init").exits(1).stderr_has("is damaged");
}
