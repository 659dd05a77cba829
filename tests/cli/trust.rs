//! Nothing unverified is tagged.

use testkit::{Key, Output, Release, Request};

use crate::fronted::{LARGE, WIDGET};
use crate::messages::assert_messages;
use crate::scene::Scene;

const ONE: &[(&str, &str)] = &[("acme/widget", "1.0.0")];

fn widget() -> Release {
    Release::new("acme/widget", "1.0.0")
}

#[track_caller]
fn refused(scene: &Scene, flags: &str) -> Output {
    let output = scene.run(&format!("publish --to STORE {flags}")).exits(3);
    assert!(scene.registry.tags(WIDGET).is_empty(), "{output}");
    output
}

fn pin(scene: &Scene, key: &str) {
    scene.sandbox.write("tofumirror.hcl", format!("provider \"acme/widget\" {{\n  signing_keys = [{key:?}]\n}}\n"));
}

fn lock(scene: &Scene, hash: &str) {
    let entry = format!("  version = \"1.0.0\"\n  hashes = [\"{hash}\"]\n");
    scene
        .sandbox
        .write(".terraform.lock.hcl", format!("provider \"registry.opentofu.org/acme/widget\" {{\n{entry}}}\n"));
}

#[test]
fn the_reported_signer_is_the_primary_key_even_with_several_keys_or_a_subkey() {
    let (scene, key) = (Scene::with(ONE), Key::with_subkey());
    scene.origin.add(&widget().signer(&key).offer(&[&Key::plain(), &key]));
    for signature in ["origin", "embedded"] {
        let output = scene.run("publish --to STORE --json --require-signatures").success().lacks("warning:");
        assert_eq!(output.column("signature"), [signature]);
        assert_eq!(output.column("signer"), [key.fingerprint()]);
    }
}

#[test]
fn a_release_that_contradicts_its_signature_is_refused_before_any_download() {
    let (scene, stranger, zeros) = (Scene::with(ONE), Key::plain(), "0".repeat(64));
    let signed = scene.origin.add(&widget()).packages["linux_amd64"].sha256.clone();
    let (theirs, ours) = (stranger.fingerprint(), Release::publisher().fingerprint());
    let older = "terraform-provider-widget_0.9.0_linux_amd64.zip";
    let cases: [(Release, &[&str]); 7] = [
        (widget().claim("shasum", zeros.clone()), &[&zeros, &signed]),
        (widget().signer(&stranger).offer(&[Release::publisher()]), &[&theirs, &ours]),
        (widget().signer(&Key::revoked()), &["is revoked"]),
        (widget().file_name("linux_amd64", older), &[older, "its name says otherwise"]),
        (widget().edit_sums(|sums| sums.replace("linux_arm64", "linux_arm")), &["has no line for"]),
        (widget().claim("arch", "386"), &["a package for linux_386"]),
        (widget().claim("shasum", "none"), &["not a SHA-256"]),
    ];
    for (release, messages) in cases {
        scene.origin.add(&release);
        messages.iter().fold(refused(&scene, ""), |output, message| output.stderr_has(message));
    }
    assert_eq!(scene.origin.traffic().count(Request::is_zip_download), 0);
}

#[test]
fn a_tampered_list_or_signature_is_refused() {
    let scene = Scene::with(ONE);
    let assets = scene.origin.add(&widget());
    std::fs::write(&assets.sums, std::fs::read_to_string(&assets.sums).unwrap() + "\n").unwrap();
    assert_messages!(refused(&scene, ""), @"
    error: registry.opentofu.org/acme/widget 1.0.0: the checksum list does not match its signature by [FINGERPRINT]
      hint: try again, and if the result is the same, ask the publisher to fix the release
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    std::fs::write(scene.origin.add(&widget()).signature, "<html>").unwrap();
    assert_messages!(refused(&scene, ""), @"
    error: registry.opentofu.org/acme/widget 1.0.0: the checksum list's signature is not a detached OpenPGP signature
      hint: try again, and if the result is the same, ask the publisher to fix the release
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
}

#[test]
fn a_tampered_zip_is_not_stored_anywhere() {
    let mut runs = Vec::new();
    for padding in [0, LARGE] {
        let scene = Scene::with(ONE);
        let package = scene.origin.add(&widget().padding(padding)).packages.remove("linux_arm64").unwrap();
        let mut bytes = std::fs::read(&package.path).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        std::fs::write(&package.path, bytes).unwrap();

        runs.push(refused(&scene, "").stderr_has(&package.sha256));
        assert!(!scene.sandbox.path(&format!("~/.cache/tofumirror/blobs/sha256/{}", package.sha256)).exists());
        assert!(!scene.sandbox.path("~/.cache/tofumirror/origins").exists());
    }
    assert_messages!(runs, @"
    $ tofumirror publish --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/widget 1.0.0: `terraform-provider-widget_1.0.0_linux_arm64.zip` is damaged: expected sha256:[SHA256], found sha256:[SHA256]
      hint: the checksum does not match, so the data was not used; download or copy it again, and if the result is the same, ask whoever provides it
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/widget 1.0.0: `terraform-provider-widget_1.0.0_linux_arm64.zip` is damaged: expected sha256:[SHA256], found sha256:[SHA256]
      hint: the checksum does not match, so the data was not used; download or copy it again, and if the result is the same, ask whoever provides it
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
}

#[test]
fn an_expired_key_warns_unless_tofus_strict_mode_is_on() {
    let mut runs = Vec::new();
    for key in [Key::expired(), Key::used_after_expiry()] {
        let scene = Scene::with(ONE);
        scene.origin.add(&widget().signer(&key));
        let strict = scene.sandbox.command("tofumirror").args("build").env("OPENTOFU_ENFORCE_GPG_EXPIRATION", "true");
        runs.push(strict.run().exits(3));
        runs.push(scene.run("publish --to STORE").success());
    }
    assert_messages!(runs, @"
    $ tofumirror build
    error: registry.opentofu.org/acme/widget 1.0.0: the signing key [FINGERPRINT] has expired since it signed the release, and `OPENTOFU_ENFORCE_GPG_EXPIRATION` is set
      hint: if the publisher has renewed the key, put the renewed armored key in `signing_keys`
    writing to `.tofumirror`
    1 failed

    $ tofumirror publish --to localhost:[PORT]/mirror
    warning: registry.opentofu.org/acme/widget 1.0.0: the signing key [FINGERPRINT] has expired since it signed the release
    publishing to `localhost:[PORT]/mirror`
    1 added

    $ tofumirror build
    error: registry.opentofu.org/acme/widget 1.0.0: the release was signed after its key [FINGERPRINT] had expired, and `OPENTOFU_ENFORCE_GPG_EXPIRATION` is set
      hint: if the publisher has renewed the key, put the renewed armored key in `signing_keys`
    writing to `.tofumirror`
    1 failed

    $ tofumirror publish --to localhost:[PORT]/mirror
    warning: registry.opentofu.org/acme/widget 1.0.0: the release was signed after its key [FINGERPRINT] had expired
    publishing to `localhost:[PORT]/mirror`
    1 added
    ");
}

fn strictly(scene: &Scene, arguments: &str) -> Output {
    let command = scene.sandbox.command("tofumirror").args(&scene.with_store(arguments));
    command.env("OPENTOFU_ENFORCE_GPG_EXPIRATION", "true").run()
}

fn embedded_key(scene: &Scene, prefix: &str) -> String {
    let index = scene.registry.manifest(&format!("mirror/{prefix}/acme/widget"), "1.0.0");
    index["annotations"]["dev.tofumirror.signing-key"].as_str().unwrap().to_owned()
}

#[test]
fn the_copy_of_a_key_that_expires_last_is_embedded_whatever_the_order() {
    let (scene, expired) = (Scene::with(ONE), Key::expired());
    let (earlier, renewed) = (expired.renewed(70), expired.renewed(80));
    let cases: [(&[&Key], Option<&Key>); 5] = [
        (&[&expired, &renewed], None),
        (&[&renewed, &expired], None),
        (&[&earlier, &expired, &renewed], None),
        (&[&expired, &renewed], Some(&expired)),
        (&[&expired], Some(&renewed)),
    ];
    for (number, (offered, pinned)) in cases.into_iter().enumerate() {
        scene.origin.add(&widget().signer(&expired).offer(offered));
        if let Some(key) = pinned {
            pin(&scene, &key.armor());
        } else {
            let tofu = scene.sandbox.command("tofu").args("providers lock");
            tofu.env("OPENTOFU_ENFORCE_GPG_EXPIRATION", "true").run().success();
        }
        strictly(&scene, &format!("publish --to STORE/{number} --layout cache{number}")).success().lacks("expired");
        assert_eq!(embedded_key(&scene, &number.to_string()), renewed.armor());
        strictly(&scene, &format!("verify --from STORE/{number}")).success();
    }
}

#[test]
fn a_revoked_copy_of_a_key_outweighs_the_others() {
    let (scene, key) = (Scene::with(ONE), Key::with_subkey());
    let revoked = key.revoked_copy();
    let mut runs = Vec::new();
    for offered in [[&key, &revoked], [&revoked, &key]] {
        scene.origin.add(&widget().signer(&key).offer(&offered));
        runs.push(refused(&scene, ""));
    }
    assert_messages!(runs, @"
    $ tofumirror publish --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/widget 1.0.0: the signing key [FINGERPRINT] is revoked
      hint: try again, and if the result is the same, ask the publisher to fix the release
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/widget 1.0.0: the signing key [FINGERPRINT] is revoked
      hint: try again, and if the result is the same, ask the publisher to fix the release
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    scene.origin.add(&widget().signer(&key).offer(&[&revoked]));
    pin(&scene, &key.armor());
    assert_messages!(refused(&scene, ""), @"
    error: registry.opentofu.org/acme/widget 1.0.0: the signing key [FINGERPRINT] is revoked
      hint: try again, and if the result is the same, ask the publisher to fix the release
    publishing to `localhost:[PORT]/mirror`, with the settings in `tofumirror.hcl`
    1 failed
    ");
}

#[test]
fn an_expired_copy_of_a_key_stays_in_a_published_tag_but_is_not_taken_from_the_cache() {
    let (scene, expired) = (Scene::with(ONE), Key::expired());
    let renewed = expired.renewed(80);
    scene.origin.add(&widget().signer(&expired));
    scene.run("publish --layout cache --to STORE/old").success();
    scene.origin.add(&widget().signer(&expired).offer(&[&expired, &renewed]));
    assert_eq!(scene.run("publish --layout cache --to STORE/old --json").success().column("status"), ["unchanged"]);
    assert_messages!(strictly(&scene, "verify --from STORE/old").exits(3), @"
    error: registry.opentofu.org/acme/widget 1.0.0: the signing key [FINGERPRINT] has expired since it signed the release, and `OPENTOFU_ENFORCE_GPG_EXPIRATION` is set
      hint: if the publisher has renewed the key, put the renewed armored key in `signing_keys`
    1 failed
    ");
    strictly(&scene, "verify --upstream --from STORE/old").success();

    scene.origin.traffic().inject(|_, _, _| Some(testkit::Fault::Status(503)));
    assert_messages!(scene.run("publish --layout cache --to STORE/offline --retries 0").success(), @"
    warning: registry.opentofu.org/acme/widget 1.0.0: the signing key [FINGERPRINT] has expired since it signed the release
    publishing to `localhost:[PORT]/mirror/offline`
    1 added
    ");
    scene.origin.traffic().reset();
    scene.run("publish --layout cache --to STORE/new").success().lacks("expired");
    assert_eq!(scene.origin.traffic().count(Request::is_zip_download), 0);
    assert_eq!(embedded_key(&scene, "new"), renewed.armor());

    scene.run("publish --layout cache --to STORE/old --platform darwin_arm64").success();
    assert_eq!(embedded_key(&scene, "old"), renewed.armor());
    scene.origin.withdraw("acme/widget", "1.0.0");
    assert_messages!(strictly(&scene, "verify --upstream --from STORE/offline").exits(3), @"
    error: registry.opentofu.org/acme/widget 1.0.0: the signing key [FINGERPRINT] has expired since it signed the release, and `OPENTOFU_ENFORCE_GPG_EXPIRATION` is set
      hint: if the publisher has renewed the key, put the renewed armored key in `signing_keys`
    1 failed
    ");
}

#[test]
fn a_missing_key_is_a_warning_on_the_public_registry_and_an_error_elsewhere() {
    let scene = Scene::with(ONE);
    scene.origin.add(&widget().offer(&[]));
    assert_messages!(refused(&scene, "--for terraform"), @"
    error: registry.terraform.io/acme/widget 1.0.0: the registry offers no signing key, which tofu does not accept either
      hint: put the publisher's armored key in `signing_keys` to check the release with that
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    assert_messages!(refused(&scene, "--require-signatures"), @"
    error: registry.opentofu.org/acme/widget 1.0.0: a signature is required, but this copy of the release is unsigned: the registry has no signing key for it; to check it, put the publisher's armored key in `signing_keys`
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    let output = scene.run("publish --to STORE --json").success();
    assert_messages!(output, @"
    warning: registry.opentofu.org/acme/widget 1.0.0: this copy of the release is unsigned: the registry has no signing key for it; to check it, put the publisher's armored key in `signing_keys`
    publishing to `localhost:[PORT]/mirror`
    1 added
    ");
    assert_eq!(output.column("signature"), ["none"]);
    scene.run("publish --to STORE --require-signatures").exits(3);
}

#[test]
fn a_pinned_key_is_used_when_the_registry_offers_none() {
    let scene = Scene::with(ONE);
    scene.origin.add(&widget().offer(&[]));
    for key in [Key::plain().armor(), Release::publisher().fingerprint()] {
        pin(&scene, &key);
        refused(&scene, "");
    }
    pin(&scene, &Release::publisher().armor());
    assert_eq!(scene.run("publish --to STORE --json").success().column("signature"), ["pinned"]);
}

#[test]
fn a_pinned_fingerprint_allows_only_that_signer_whatever_is_cached_or_published() {
    let (scene, publisher, other) = (Scene::with(ONE), Release::publisher().fingerprint(), Key::plain().fingerprint());
    scene.run("build").success();
    pin(&scene, &other);
    assert_messages!(refused(&scene, "").stderr_has(&publisher).stderr_has(&other), @"
    error: registry.opentofu.org/acme/widget 1.0.0: it is signed by [FINGERPRINT], but `signing_keys` allows only [FINGERPRINT]
      hint: if the publisher confirms the new key, add it to `signing_keys`
    publishing to `localhost:[PORT]/mirror`, with the settings in `tofumirror.hcl`
    1 failed
    ");
    pin(&scene, &publisher);
    assert_eq!(scene.run("publish --to STORE --json").success().column("signature"), ["pinned"]);
    pin(&scene, &other);
    assert_messages!(scene.run("publish --to STORE").exits(3), @"
    error: registry.opentofu.org/acme/widget 1.0.0: it is signed by [FINGERPRINT], but `signing_keys` allows only [FINGERPRINT]
      hint: if the publisher confirms the new key, add it to `signing_keys`
    publishing to `localhost:[PORT]/mirror`, with the settings in `tofumirror.hcl`
    1 failed
    ");
}

#[test]
fn a_cached_key_does_not_satisfy_required_signatures() {
    let scene = Scene::with(ONE);
    scene.run("build").success();
    scene.origin.traffic().reset();
    assert_eq!(scene.run("publish --to STORE --json --require-signatures").success().column("signature"), ["origin"]);
    assert_eq!(scene.origin.traffic().count(Request::is_zip_download), 0);
}

#[test]
fn a_new_signer_is_a_warning() {
    let (scene, successor) = (Scene::with(ONE), Key::plain());
    scene.run("publish --to STORE").success();
    for version in ["1.1.0", "1.2.0"] {
        scene.origin.add(&Release::new("acme/widget", version).signer(&successor));
    }
    scene.sandbox.require(".", &[("acme/widget", "1.1.0"), ("acme/widget", "1.2.0")]);
    let output = scene.run("publish --to STORE --json --layout empty").success();
    assert_messages!(output, @"
    warning: registry.opentofu.org/acme/widget 1.1.0: the signer has changed: this version is signed by [FINGERPRINT], but 1.0.0 was signed by [FINGERPRINT]; confirm the new key with the publisher
    publishing to `localhost:[PORT]/mirror`
    2 added
    ");
    let warnings = output.column("warnings");
    assert!(
        warnings[0].contains(&successor.fingerprint()) && warnings[0].contains(&Release::publisher().fingerprint())
    );
    assert_eq!(warnings[1], "[]");
}

#[test]
fn a_release_that_matches_none_of_a_locks_zips_is_a_conflict() {
    let scene = Scene::with(ONE);
    let assets = scene.origin.add(&widget());
    // The list's last line is the `_manifest.json`, which a rebuild leaves as it is.
    let sums = std::fs::read_to_string(&assets.sums).unwrap();
    let survivor = &sums.lines().last().unwrap()[..64];
    let mut runs = Vec::new();
    for hash in [format!("zh:{survivor}"), format!("h1:{}=", "A".repeat(43))] {
        lock(&scene, &hash);
        runs.push(refused(&scene, "").stdout_has("conflict"));
    }
    assert_messages!(runs, @"
    $ tofumirror publish --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/widget 1.0.0: the packages do not match the hashes at .terraform.lock.hcl:1
      hint: the release was rebuilt or replaced after it was locked; find out which packages are genuine before you change the lock file
    publishing to `localhost:[PORT]/mirror`
    1 conflict

    $ tofumirror publish --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/widget 1.0.0: the packages do not match the hashes at .terraform.lock.hcl:1
      hint: the release was rebuilt or replaced after it was locked; find out which packages are genuine before you change the lock file
    publishing to `localhost:[PORT]/mirror`
    1 conflict
    ");
    lock(&scene, &format!("zh:{}", assets.packages["darwin_arm64"].sha256));
    scene.run("publish --to STORE").success().lacks("warning");
    lock(&scene, &format!("zh:{survivor}"));
    scene.run("publish --to STORE").exits(3).stdout_has("conflict");
}

#[test]
fn a_lock_with_only_another_platforms_h1_is_checked_against_that_zip() {
    let scene = Scene::with(ONE);
    scene.run("publish --to STORE/mac --platform darwin_arm64 --layout mac").success();
    let index = scene.registry.manifest("mirror/mac/acme/widget", "1.0.0");
    lock(&scene, index["manifests"][0]["annotations"]["dev.tofumirror.h1"].as_str().unwrap());
    scene.run("publish --to STORE").success().lacks("only `h1:`").stderr_has("a platform that is not mirrored");
    assert_eq!(scene.registry.platforms(WIDGET, "1.0.0"), ["linux_amd64", "linux_arm64"]);
    assert_messages!(scene.run("publish --to STORE").success(), @"
    warning: .terraform.lock.hcl:1: a hash of registry.opentofu.org/acme/widget 1.0.0 is for a platform that is not mirrored; `init` works only on linux_amd64, linux_arm64; add the others that you use to `platforms` in `tofumirror.hcl`, and run `tofumirror publish`
    warning: registry.opentofu.org/acme/widget 1.0.0: .terraform.lock.hcl:1 has only `h1:` hashes, and none is for a mirrored platform; run `tofumirror lock` on this root module
    publishing to `localhost:[PORT]/mirror`
    1 unchanged
    ");
}
