//! Lock files and mirrors of `acme/widget` as other tools write them.

use serde_json::{Value, json};
use testkit::Assets;

use crate::scene::Scene;

pub(crate) const REPOSITORY: &str = "mirror/acme/widget";
pub(crate) const LOCK: &str = "app/.terraform.lock.hcl";
/// A well-formed hash that matches no package.
pub(crate) const FALSE_H1: &str = "h1:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=";

pub(crate) fn zh(assets: &Assets, platform: &str) -> String {
    format!("zh:{}", assets.packages[platform].sha256)
}

/// The text of a lock entry.
pub(crate) fn entry(address: &str, version: &str, hashes: &[&str]) -> String {
    let hashes = if hashes.is_empty() { String::new() } else { format!("  hashes = {hashes:?}\n") };
    format!("provider \"{address}\" {{\n  version = \"{version}\"\n{hashes}}}\n")
}

impl Scene {
    /// The origin has these versions of the widget, and `versions.tf` pins them all.
    pub(crate) fn widgets(versions: &[&str]) -> Self {
        Self::with(&versions.iter().map(|version| ("acme/widget", *version)).collect::<Vec<_>>())
    }

    /// Like [`Scene::widgets`], and the registry has them too.
    pub(crate) fn mirrored_widgets(versions: &[&str]) -> Self {
        let scene = Self::widgets(versions);
        scene.run("publish versions.tf --to STORE").success();
        scene
    }

    /// A root that needs the widget, and has it locked.
    pub(crate) fn lock_widget(&self, root: &str, constraint: &str, version: &str, hashes: &[&str]) {
        self.sandbox.require(root, &[("acme/widget", constraint)]);
        let text = entry("registry.opentofu.org/acme/widget", version, hashes);
        self.sandbox.write(&format!("{root}/.terraform.lock.hcl"), text);
    }

    /// Pushes the Linux zips as tofu's manual says, without checksums or a signature.
    pub(crate) fn push_widget_with_oras(&self, version: &str, assets: &Assets) {
        let target = "application/vnd.opentofu.provider-target";
        let entries = ["amd64", "arm64"].map(|arch| {
            self.sandbox.write("widget.zip", std::fs::read(&assets.packages[&format!("linux_{arch}")].path).unwrap());
            let push = format!("push --plain-http=false --format json --artifact-type {target}");
            let pushed =
                self.sandbox.run("oras", &format!("{push} {}/acme/widget widget.zip:archive/zip", self.store()));
            let pushed = pushed.success().json();
            json!({
                "mediaType": pushed["mediaType"], "digest": pushed["digest"], "size": pushed["size"],
                "artifactType": target, "platform": { "os": "linux", "architecture": arch },
            })
        });
        let index = json!({
            "schemaVersion": 2, "mediaType": "application/vnd.oci.image.index.v1+json",
            "artifactType": "application/vnd.opentofu.provider", "manifests": entries,
        });
        self.registry.put_manifest(REPOSITORY, Some(version), &index);
    }

    /// Moves a tag to an edited copy of its index.
    pub(crate) fn edit_widget_index(&self, version: &str, edit: impl FnOnce(&mut Value)) {
        let mut index = self.registry.manifest(REPOSITORY, version);
        edit(&mut index);
        self.registry.put_manifest(REPOSITORY, Some(version), &index);
    }

    pub(crate) fn forge_widget_h1(&self, version: &str) {
        self.edit_widget_index(version, |index| {
            index["manifests"][0]["annotations"]["dev.tofumirror.h1"] = FALSE_H1.into();
        });
    }

    /// Deletes the `linux_amd64` manifest, as a clean-up of untagged manifests would.
    pub(crate) fn lose_widget_child(&self, version: &str) {
        let index = self.registry.manifest(REPOSITORY, version);
        self.registry.delete_manifest(REPOSITORY, index["manifests"][0]["digest"].as_str().unwrap());
    }
}
