//! No command writes over what it reads.

use crate::messages::assert_messages;
use crate::scene::Scene;

/// Every kind of input, some of them under a second name.
fn inputs() -> Scene {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    let script =
        "tofumirror export -o b.tar; ln -s ~/.cache/tofumirror .cache; tofumirror export -o parts.tar --split 10kB
        tofumirror export --format filesystem-mirror -o tree; tofumirror build --layout store
        tofumirror lock . --from b.tar; tofumirror list --from b.tar --json >listing.tar
        echo 'exclude = [\"tree\"]' >tofumirror.hcl; echo 'a: b' >values.yaml; cp b.tar tofu
        ln -s b.tar link.tar; ln b.tar hard.tar; ln -s . here; ln -s values.yaml values.tar";
    scene.sandbox.sh(script).success();
    scene
}

fn files(scene: &Scene) -> String {
    scene.sandbox.sh("find . -type l; find . -type f -exec sha256sum {} + | sort").success().stdout
}

#[test]
fn export_refuses_each_input_under_each_name_before_it_writes_anything() {
    let scene = inputs();
    let before = files(&scene);
    for arguments in [
        "--from b.tar -o tree/../b.tar",
        "--from b.tar -o here/b.tar",
        "--from b.tar -o hard.tar",
        "--from b.tar -o link.tar",
        "--from link.tar -o b.tar",
        "--from parts.tar -o parts.tar",
        "--from parts.tar -o parts.tar --split 1MB",
        "--from parts.tar.001 -o here/parts.tar --split 1MB",
        "--from parts.tar.001 -o parts.tar.002",
        "--since parts.tar.001 -o parts.tar --split 1MB",
        "--since b.tar -o b.tar",
        "--since listing.tar -o listing.tar",
        "--from ./store -o store/index.json",
        "--from ./store -o here/store --format filesystem-mirror",
        "--from ./tree -o tree --format filesystem-mirror",
        "-o .cache/index.json",
        "--layout new -o new/index.json",
        "-o tofumirror.hcl",
        "versions.tf -o versions.tf",
    ] {
        scene.run(&format!("export {arguments}")).exits(2).stderr_has("because this command reads it");
    }
    for output in ["versions.tf", ".terraform.lock.hcl", "values.yaml", "values.tar"] {
        scene.run(&format!("export -o {output}")).exits(2).stderr_has("is not a bundle");
    }
    assert_messages!(scene.run("export --from b.tar -o b.tar").exits(2), @"
    error: `b.tar` cannot be written, because this command reads it, or a store that it is in
      hint: pass another path to `--output`
    ");
    assert_eq!(files(&scene), before);

    scene.sandbox.write("empty", "");
    for output in ["b.tar", "tofu", "empty", "store/b.tar", "parts.tar --split 1MB"] {
        scene.run(&format!("export --from ./store -o {output}")).success();
    }
}

#[test]
fn neither_a_summary_nor_an_installed_program_damages_an_input() {
    let scene = inputs();
    let before = files(&scene);
    scene.run("install tofu --from ./tofu --output .").exits(2).stderr_has("because this command reads it");
    for file in ["link.tar", "parts.tar.002", "versions.tf", ".terraform.lock.hcl", "tofumirror.hcl", "values.tar"] {
        scene.run(&format!("list --from b.tar --summary {file}")).exits(2).stderr_has("is not a Markdown file");
    }
    assert_eq!(files(&scene), before);
}
