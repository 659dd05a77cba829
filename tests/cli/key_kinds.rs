//! Keys that `GnuPG` makes, and armor as people paste it: what both programs accept is mirrored, or named as unsupported.

use serde_json::json;
use testkit::{Output, Release};

use crate::messages::assert_messages;
use crate::scene::Scene;

const IN_2020: &str = "--faked-system-time 20200101T000000!";

/// Runs a script in which `g` is gpg, with the keys of `home`.
#[track_caller]
pub(crate) fn gpg(scene: &Scene, home: &str, script: &str) -> String {
    let start = format!(
        "export GNUPGHOME=~/{home}; mkdir -p -m 700 $GNUPGHOME; trap 'gpgconf --kill gpg-agent' EXIT
        g() {{ gpg -q --batch --yes --passphrase '' \"$@\"; }}
        key() {{ g -k --with-colons | grep -m1 ^fpr | cut -d: -f10; }}"
    );
    scene.sandbox.sh(&format!("{start}\n{script}")).success().stdout
}

/// Releases `acme/NAME` in these versions, offers `armor` for it, and makes the folder `NAME` require the first.
fn release(scene: &Scene, name: &str, versions: &[&str], armor: &str, (home, options): (&str, &str)) {
    let (address, keys) = (format!("acme/{name}"), json!({ "gpg_public_keys": [{ "ascii_armor": armor }] }));
    let sign = |version: &&str| {
        let release = Release::new(&address, version).claim("signing_keys", keys.clone());
        let assets = scene.origin.add(&release);
        format!("g {options} -o '{}' -b '{}'\n", assets.signature.display(), assets.sums.display())
    };
    gpg(scene, home, &versions.iter().map(sign).collect::<String>());
    scene.sandbox.require(name, &[(&address, versions[0])]);
}

#[track_caller]
fn publish_what_both_programs_accept(scene: &Scene, name: &str) -> Output {
    for program in ["tofu", "terraform"] {
        scene.sandbox.run(program, &format!("-chdir={name} init")).success().stdout_has("signed, key ID");
        scene.sandbox.sh(&format!("rm -r {name}/.terraform*")).success();
    }
    scene.run(&format!("publish {name} --to ./store --require-signatures"))
}

#[test]
fn each_curve_verifies_and_still_refuses_an_altered_list() {
    let scene = Scene::with(&[]);
    // Half of the signatures on secp256k1 have the higher of two possible values.
    let versions = ["1.0.0", "1.0.1", "1.0.2", "1.0.3", "1.0.4", "1.0.5", "1.0.6", "1.0.7"];
    for (name, primary, subkey) in [
        ("koblitz", "secp256k1", None),
        ("small", "brainpoolP256r1", None),
        ("bound", "brainpoolP384r1", Some("brainpoolP256r1/ecdsa")),
    ] {
        let subkey = subkey.map(|it| format!("g --quick-add-key $(key) {it} sign never")).unwrap_or_default();
        let armor = gpg(&scene, name, &format!("g --quick-gen-key Acme {primary} sign never\n{subkey}\ng -a --export"));
        release(&scene, name, &versions, &armor, (name, ""));
        scene.sandbox.write(&format!("{name}/tofumirror.hcl"), format!("provider \"acme/{name}\" {{ latest = 8 }}"));
        scene.sandbox.require(name, &[(&format!("acme/{name}"), ">= 1.0.0")]);
        publish_what_both_programs_accept(&scene, name).success().lacks("warning").stderr_has("8 added");

        let keys = json!({ "gpg_public_keys": [{ "ascii_armor": armor }] });
        let assets = scene.origin.add(&Release::new(&format!("acme/{name}"), "2.0.0").claim("signing_keys", keys));
        gpg(&scene, name, &format!("echo other | g -o '{}' -b", assets.signature.display()));
        scene.run(&format!("publish {name} --to ./store")).exits(3).stderr_has("does not match its signature");

        // gpg disarms the certificate that it keeps.
        let revoke = "sed s/^:// $GNUPGHOME/openpgp-revocs.d/*.rev | g --import
            g -a --export";
        let revoked = json!(gpg(&scene, name, revoke));
        scene.sandbox.write("revoked.hcl", format!("signing_keys = [{revoked}]"));
        scene.sandbox.require(name, &[(&format!("acme/{name}"), "1.0.0")]);
        scene.run(&format!("check {name} --settings revoked.hcl --from ./store")).exits(3).stderr_has("is revoked");
    }
}

#[test]
fn a_curve_that_cannot_be_checked_is_called_unsupported() {
    let scene = Scene::with(&[]);
    let armor = gpg(&scene, "keys", "g --quick-gen-key Acme brainpoolP512r1 sign never; g -a --export");
    release(&scene, "large", &["1.0.0"], &armor, ("keys", ""));
    assert_messages!(publish_what_both_programs_accept(&scene, "large").exits(3), @"
    error: registry.opentofu.org/acme/large 1.0.0: the signature by [FINGERPRINT] cannot be checked, because the curve brainpoolP512r1 is unsupported
      hint: ask the publisher to sign with another kind of key, or add the provider to `direct` in the settings file
    publishing to `./store`
    1 failed
    ");
}

#[test]
fn untidy_armor_and_an_unreadable_subkey_make_no_difference() {
    let scene = Scene::with(&[]);
    let armor = gpg(&scene, "keys", "g --quick-gen-key Acme ed25519 sign never; g -a --export");
    let script = "g --quick-add-key $(key) secp256k1 encr never; g -a --export";
    for (name, armor) in [
        ("space", armor.replacen("-----\n", "----- \n", 1)),
        ("unended", armor.rsplit_once("\n=").unwrap().0.to_owned()),
        ("preface", format!("Our key:\r\n{}", armor.replace('\n', "\r\n"))),
        ("subkey", gpg(&scene, "keys", script)),
    ] {
        release(&scene, name, &["1.0.0"], &armor, ("keys", ""));
        publish_what_both_programs_accept(&scene, name).success().lacks("warning");
        scene
            .run_unlinked(&format!("exec --from ./store -- tofu -chdir={name} init"))
            .success()
            .stdout_has("signed, key ID");
    }
    // Neither program reads this, so they are given it in the usual form.
    release(&scene, "indented", &["1.0.0"], &armor.replace('\n', "\n  "), ("keys", ""));
    scene.run("publish indented --to ./store").success();
    scene.run_unlinked("exec --from ./store -- tofu -chdir=indented init").success().stdout_has("signed, key ID");
}

#[test]
fn a_key_whose_old_subkey_has_expired_is_not_called_expired() {
    let scene = Scene::with(&[]);
    let script = format!(
        "g {IN_2020} --quick-gen-key Acme ed25519 cert never; g {IN_2020} --quick-add-key $(key) ed25519 sign 1y
        g -a --export"
    );
    release(&scene, "old", &["1.0.0"], &gpg(&scene, "keys", &script), ("keys", IN_2020));
    publish_what_both_programs_accept(&scene, "old").success().lacks("expired");
    let strictly = |program, arguments| {
        scene.sandbox.command(program).env("OPENTOFU_ENFORCE_GPG_EXPIRATION", "true").args(arguments).run()
    };
    strictly("tofu", "-chdir=old init").exits(1);
    assert_messages!(strictly("tofumirror", "publish old --to ./other").exits(3), @"
    error: registry.opentofu.org/acme/old 1.0.0: the key [FINGERPRINT] is valid, but the subkey that signed the release has since expired, and `OPENTOFU_ENFORCE_GPG_EXPIRATION` is set
      hint: if the publisher has renewed the key, put the renewed armored key in `signing_keys`
    publishing to `./other`
    1 failed
    ");
}
