//! `export --sign` and `bundle_keys` with real `GnuPG`, several bundles in one `import`, and deltas that contradict.

use testkit::{Module, Release};

use crate::key_kinds::gpg;
use crate::messages::assert_messages;
use crate::modules::{call, requires};
use crate::reviewed::marked;
use crate::scene::Scene;

/// The sender's keys are `sender`, which signs with a subkey, and `other`. The project in `inside` accepts only the first.
fn with_keys() -> Scene {
    let scene = Scene::with(&[]);
    scene.origin.add(&Release::new("acme/widget", "1.0.0").padding(300_000));
    scene.sandbox.require("set", &[("acme/widget", "1.0.0")]);
    let armor = gpg(
        &scene,
        "keys",
        "g --quick-gen-key sender@example.com ed25519 cert never; g --quick-add-key $(key) rsa2048 sign never
        g --quick-gen-key other@example.com ed25519 sign never; printf 'armor\ntextmode\n' >$GNUPGHOME/gpg.conf
        g --export sender@example.com",
    );
    let settings = format!("to = \"{}\"\nbundle_keys = [<<END\n{armor}END\n]\n", scene.store());
    scene.sandbox.write("inside/tofumirror.hcl", settings);
    scene.sandbox.require("inside", &[("acme/widget", "1.0.0")]);
    scene
}

#[test]
fn every_command_that_reads_a_bundle_demands_the_senders_signature() {
    let scene = with_keys();
    gpg(
        &scene,
        "keys",
        "for name in sender other; do tofumirror export set -o inside/$name.tar --sign $name@example.com; done
        tofumirror export set -o inside/split.tar --split 100kB --sign sender@example.com
        tofumirror export set -o inside/smaller.tar --platform linux_amd64
        cd inside; gpg --verify sender.tar.sig sender.tar; gpg --verify split.tar.sig split.tar.0*
        cp sender.tar bare.tar; cp sender.tar.sig smaller.tar.sig
        cp sender.tar text.tar; g -u sender@example.com -o text.tar.sig -b text.tar",
    );
    let run = |command: &str| scene.run_in("inside", command);
    assert_messages!(["bare", "other", "smaller", "text"].map(|name| run(&format!("import sender.tar {name}.tar")).exits(3)), @"
    $ tofumirror import sender.tar bare.tar
    error: `bundle_keys` requires a signature, and there is no `bare.tar.sig`
      hint: copy the signature along with the bundle, or export it again with `--sign KEY`

    $ tofumirror import sender.tar other.tar
    error: `other.tar.sig` is not accepted: it is by the key [FINGERPRINT], but `bundle_keys` has only [FINGERPRINT]
      hint: if the sender confirms a new or renewed key, put that in `bundle_keys`

    $ tofumirror import sender.tar smaller.tar
    error: `smaller.tar.sig` is not accepted: it is by [FINGERPRINT], but the bundle is not the one that was signed
      hint: copy the bundle and its signature again

    $ tofumirror import sender.tar text.tar
    error: `text.tar.sig` is not accepted: it is not a detached OpenPGP signature of a binary file
    ");
    for command in ["list", "check", "lock", "verify", "sbom", "publish", "build", "why widget", "outdated"] {
        run(&format!("{command} --from other.tar")).exits(3);
    }
    for command in ["exec --from bare.tar -- tofu init", "serve bare.tar", "export -o next.tar --since bare.tar"] {
        run(command).exits(3);
    }
    assert_eq!(scene.registry.repositories().len(), 0);
    run("exec --from sender.tar -- tofu init").success();
    scene.sandbox.sh("cd inside; tofumirror import split.tar.*").success().stdout_has("added");
    run("import split.tar").success();

    // A signature that was good for this file is not taken on trust once the file has changed.
    scene.sandbox.sh("printf x | dd of=inside/sender.tar bs=1 seek=200000 conv=notrunc").success();
    run("list --from sender.tar").exits(3).stderr_has("the bundle is not the one that was signed");
}

#[test]
fn a_bundle_is_written_only_with_its_signature_and_leaves_no_stale_one() {
    let scene = with_keys();
    let export = |flags: &str| {
        let script = format!(
            "export GNUPGHOME=~/keys; trap 'gpgconf --kill gpg-agent' EXIT\ntofumirror export set -o b.tar {flags}"
        );
        scene.sandbox.sh(&script)
    };
    assert_messages!(export("--sign nobody@example.com").exits(2), @"
    error: gpg cannot sign with `nobody@example.com`: error reading key: No secret key
      hint: `gpg --list-secret-keys` shows the keys that you can sign with
    ");
    assert_eq!(scene.origin.traffic().requests().len(), 0);
    gpg(&scene, "keys", "g --quick-gen-key cannot@example.com ed25519 cert never");
    export("--sign cannot@example.com").exits(1).stderr_has("gpg did not sign the bundle");
    assert_eq!(scene.sandbox.sh("ls -A | grep tar || true").stdout, "");
    assert_eq!(export("--sign other@example.com --json").success().json()["output"]["signature"], "b.tar.sig");
    export("--settings inside/tofumirror.hcl").success().stderr_has("`bundle_keys` will refuse it");
    assert!(!scene.sandbox.path("b.tar.sig").exists());
    scene.sandbox.write("short.hcl", format!("bundle_keys = [\"{}\"]", "A".repeat(40)));
    scene.run("list --from b.tar --settings short.hcl").exits(2).stderr_has("must be a whole public key");
}

#[test]
fn bundles_are_imported_in_order_and_a_missing_one_is_one_error() {
    let scene = Scene::with(&[("acme/widget", "1.0.0"), ("acme/gadget", "1.0.0")]);
    let first = scene.run("export -o week1.tar").success().stdout;
    scene.origin.add_module(&Module::new("acme/net/aws", "1.0.0").file("main.tf", &requires("acme/widget", "1.0.0")));
    scene.sandbox.write("main.tf", call("net", "acme/net/aws", "1.0.0"));
    let second = scene.run("export -o week2.tar --since week1.tar").success().stdout;
    assert_messages!(scene.run("import week2.tar --to STORE").exits(1), @"
    error: an earlier bundle is missing: this one is incremental (a delta), and omits packages that the destination does not have, for registry.opentofu.org/acme/gadget 1.0.0, registry.opentofu.org/acme/widget 1.0.0, registry.opentofu.org/acme/net/aws 1.0.0
      hint: import the earlier bundle first, or export again with `--since` and the destination's `list --json`
    publishing to `localhost:[PORT]/mirror`
    3 failed
    ");

    let import = |sums: &[&str], flags: &str| {
        let command =
            scene.sandbox.command("tofumirror").args(&scene.with_store("import week1.tar week2.tar --to STORE --json"));
        sums.iter().fold(command.args(flags), |command, sum| command.arg("--sha256").arg(sum)).run()
    };
    let line = first.lines().last().unwrap();
    import(&[line], "").exits(2);
    import(&[line, line], "").exits(3).stderr_has("week2.tar");
    assert_eq!(import(&[&second, line], "--dry-run").success().column("status"), ["added"; 3]);
    assert_eq!(scene.registry.repositories().len(), 0);
    assert_eq!(import(&[&(first.clone() + &second)], "").success().column("status"), ["added"; 3]);
    scene.run("verify --deep --from STORE").success();
}

#[test]
fn a_delta_with_other_contents_is_a_conflict_and_one_with_another_platform_is_not() {
    let scene = Scene::with_git_hosts(&[("acme/widget", "1.0.0")]);
    scene.origin.add_module(&marked("acme/net/aws", "1.0.0", "old"));
    scene.commit("dns", "v1", &[("main.tf", "")]);
    scene.sandbox.require(".", &[("acme/widget", "1.0.0")]);
    scene
        .sandbox
        .write("main.tf", call("net", "acme/net/aws", "1.0.0") + &call("dns", "github.com/acme/dns?ref=v1", ""));
    scene.sandbox.sh("tofumirror export -o week1.tar --platform linux_amd64; tofumirror list --from week1.tar --json >week1.json").success();
    let delta = |since: &str| scene.run(&format!("export -o week2.tar --platform linux_arm64 --json --since {since}"));
    assert_eq!(delta("week1.tar").success().column("status"), ["unchanged", "unchanged", "updated"]);

    scene.origin.add(&Release::new("acme/widget", "1.0.0").entry("REBUILT", ""));
    scene.origin.add_module(&marked("acme/net/aws", "1.0.0", "new").archive(testkit::Archive::Zip));
    scene.in_repository("dns", "git commit -q --allow-empty -m Moved; git tag -f v1");
    scene.sandbox.forget_downloads();
    for since in ["week1.tar", "week1.json"] {
        let run = delta(since).exits(3).stderr_has(&format!("differs from the one in `{since}`"));
        assert_eq!(run.column("status"), ["conflict"; 3]);
    }
}
