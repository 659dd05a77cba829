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
        "lock -upgrade",
        "publish registry.example.com/mirror",
        "tofu init",
        "exec validate",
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

    $ tofumirror lock -upgrade
    error: write `--upgrade`, with two hyphens

    $ tofumirror publish registry.example.com/mirror
    error: `registry.example.com/mirror` is not a configuration file or folder; if it is a store, pass it with `--to`

    $ tofumirror tofu init
    error: to run `tofu` with the mirror, write `tofumirror exec tofu`

    $ tofumirror exec validate
    error: name the program to run, as in `tofumirror exec tofu validate`
    ");
    assert_eq!(scene.sandbox.sh("ls -A").stdout, "versions.tf\n");
}

#[test]
fn settings_that_look_mistyped_get_a_warning_and_keep_their_meaning() {
    let scene = Scene::widgets(&["1.0.0"]);
    let ban = |label| format!("provider \"{label}\" {{\n  deny = [\"1.0.0\"]\n}}\n");
    let top = "to = \"harbor/mirrors\"\nplatforms = [\"linux_amd46\", \"linux_arm64\"]\n".to_owned();
    scene.sandbox.write("tofumirror.hcl", top + &ban("acme/wigdet") + &ban("acme/gadget"));
    assert_messages!(scene.run("publish").success(), @"
    warning: `linux_amd46` is not a known platform; did you mean `linux_amd64`?
    warning: `to` in `tofumirror.hcl` names a new folder, because its first part has no dot or port; for a registry, write its full hostname
    warning: registry.opentofu.org/acme/widget 1.0.0: there is no package for linux_amd46, only for darwin_amd64, darwin_arm64, linux_amd64, linux_arm64
    warning: tofumirror.hcl:3: the set has no provider `acme/wigdet`, so this block has no effect; did you mean `acme/widget`?
    publishing to `harbor/mirrors`, with the settings in `tofumirror.hcl`
    1 added
    ");
    scene.run("export -o b.tar").success().lacks("new folder");
    scene.run("verify b.tar").exits(2).stderr_has("pass it with `--from`");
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
    scene.sandbox.sh("chmod +x script.sh versions.tf; cp versions.tf set.txt; chmod -x set.txt").success();
    for (line, printed) in [
        ("exec echo a --verbose -h", "a --verbose -h"),
        ("--jobs 2 exec --from STORE -q echo a", "a"),
        ("exec echo run --all -- plan", "run --all -- plan"),
        ("exec ./script.sh -- a", "-- a"),
        ("exec echo -- echo a", "a"),
        ("exec versions.tf absent -- echo a", "a"),
        ("exec set.txt -- echo a", "a"),
        ("exec echo echo --all -- a", "echo --all -- a"),
    ] {
        assert_eq!(scene.run(line).success().stdout.trim_end(), printed, "{line}");
    }
    scene.run("exec tofu1.99 run -- echo a").exits(127);
    scene.run("exec ./echo tofu init").exits(126).stderr_has("put `--` before the command");
}
