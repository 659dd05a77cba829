//! A mistake on the command line gets a message, and writes nothing.

use crate::messages::assert_messages;
use crate::scene::Scene;

#[test]
fn each_says_what_to_type_instead() {
    let scene = Scene::widgets(&["1.0.0"]);
    let runs = [
        "publish --to harbor/mirrors",
        "check --from harbor/mirrors",
        "publish --modules all --to ./mirror",
        "build --require-signatures false",
        "publish --from ./mirror --to mirror/.",
        "build --from .tofumirror",
        "check --to ./mirror",
        "exec --to=./mirror tofu init",
        "export --to b.tar",
        "serve --from ./mirror",
        "doctor --from registry.example.com/mirror",
    ];
    assert_messages!(runs.map(|line| scene.run(line).exits(2)).to_vec(), @"
    $ tofumirror publish --to harbor/mirrors
    error: `harbor/mirrors` is not a registry, because its first part has no dot or port, and there is no such folder
      hint: for a registry, write its full hostname, as in `registry.example.com/mirrors`; for a new folder, write `./harbor/mirrors`

    $ tofumirror check --from harbor/mirrors
    error: `harbor/mirrors` is not a registry, because its first part has no dot or port, and there is no such folder
      hint: for a registry, write its full hostname, as in `registry.example.com/mirrors`; for a new folder, write `./harbor/mirrors`

    $ tofumirror publish --modules all --to ./mirror
    error: the value of `--modules` must follow a `=`, as in `--modules=all`

    $ tofumirror build --require-signatures false
    error: the value of `--require-signatures` must follow a `=`, as in `--require-signatures=false`

    $ tofumirror publish --from ./mirror --to mirror/.
    error: `./mirror` is both the source and the destination, so nothing would be mirrored
      hint: to download from the origin registries, leave out `--from`

    $ tofumirror build --from .tofumirror
    error: `.tofumirror` is both the source and the destination, so nothing would be mirrored
      hint: to download from the origin registries, leave out `--from`

    $ tofumirror check --to ./mirror
    error: unexpected argument '--to' found

      tip: 'check' names its mirror with '--from'

    For more information, try '--help'.

    $ tofumirror exec --to=./mirror tofu init
    error: unexpected argument '--to' found

      tip: 'exec' names its mirror with '--from'

    For more information, try '--help'.

    $ tofumirror export --to b.tar
    error: unexpected argument '--to' found

      tip: 'export' writes a file, which you name with '--output'

    For more information, try '--help'.

    $ tofumirror serve --from ./mirror
    error: unexpected argument '--from' found

      tip: 'serve' takes the store as an argument, without a flag

    For more information, try '--help'.

    $ tofumirror doctor --from registry.example.com/mirror
    error: unexpected argument '--from' found

      tip: 'doctor' names its registry with '--to'

    For more information, try '--help'.
    ");
    scene.sandbox.write("tofumirror.hcl", "to = \"harbor/mirrors\"");
    scene.run("publish").exits(2).stderr_has("`./harbor/mirrors`");
    assert_eq!(scene.sandbox.sh("ls -A").stdout, "tofumirror.hcl\nversions.tf\n");
}

#[test]
fn a_variable_for_the_whole_job_does_not_make_publish_copy_the_mirror_onto_itself() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    scene.project("");
    let spelled = format!("oci://{}/{{namespace}}/{{type}}", scene.store());
    let run = |line: &str| scene.sandbox.command("tofumirror").args(line).env("TOFUMIRROR_FROM", &spelled).run();
    assert_messages!(run("publish").exits(2), @"
    error: `localhost:[PORT]/mirror/${namespace}/${type}` is both the source and the destination, so nothing would be mirrored
      hint: `TOFUMIRROR_FROM` is set; unset it, since the commands that only read a mirror use `TOFUMIRROR_TO` or the `to` setting without it
    ");
    run("check").success();
}

#[test]
fn exec_needs_a_separator_only_after_a_set() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    scene.project("");
    scene.sandbox.write("echo/main.tf", "");
    scene.sandbox.write("script.sh", "#!/bin/sh\necho \"$@\"");
    scene.sandbox.sh("chmod +x script.sh versions.tf").success();
    for (line, printed) in [
        ("exec echo a --verbose -h", "a --verbose -h"),
        ("--jobs 2 exec --from STORE -q echo a", "a"),
        ("exec echo run --all -- plan", "run --all -- plan"),
        ("exec ./script.sh -- a", "-- a"),
        ("exec echo -- echo a", "a"),
        ("exec versions.tf absent -- echo a", "a"),
    ] {
        assert_eq!(scene.run(line).success().stdout.trim_end(), printed, "{line}");
    }
    scene.run("exec ./echo tofu init").exits(126).stderr_has("put `--` before the command");
}
