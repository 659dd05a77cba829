//! Tests of the crate's public interface, in one binary so that it is linked once.

mod archives;
mod locked;
mod signatures;

use oci::Digest;
use tofumirror_package::{Error, Evidence, KeySource, Release, Rules};

const PLATFORMS: [&str; 2] = ["linux_amd64", "linux_arm64"];

/// The content of each zip is the name of its platform.
fn checksum_list() -> Vec<u8> {
    let line = |name: &str, content: &str| format!("{}  terraform-provider-a_1.0.0_{name}\n", digest(content).hex());
    let zips = PLATFORMS.map(|platform| line(&format!("{platform}.zip"), platform));
    [zips.concat(), line("manifest.json", "manifest")].concat().into_bytes()
}

fn digest(content: &str) -> Digest {
    Digest::of(content.as_bytes())
}

fn signed() -> Rules {
    Rules { has_signatures: true, ..Rules::default() }
}

async fn release(evidence: Option<Evidence>, keys_from: KeySource, rules: &Rules) -> Result<Release, Error> {
    Release::check(&"1.0.0".parse().unwrap(), Vec::from_iter(evidence), keys_from, rules).await
}
