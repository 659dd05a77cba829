//! The providers that the benchmark mirrors.

use std::collections::BTreeSet;

use tofumirror_testkit::{Origin, Release, tool};

pub(crate) const PLATFORMS: [&str; 2] = ["linux_amd64", "linux_arm64"];

/// The versions that `scripts/tools` fetches. The first three are the small set.
const REAL: [(&str, &str); 8] = [
    ("http", "3.6.0"),
    ("random", "3.9.0"),
    ("tls", "4.3.0"),
    ("aws", "6.46.0"),
    ("google", "7.33.0"),
    ("kubernetes", "3.1.0"),
    ("local", "2.9.0"),
    ("null", "3.3.0"),
];

pub(crate) struct Provider {
    pub(crate) address: String,
    pub(crate) version: String,
    release: Release,
}

impl Provider {
    fn stand_in(address: String, version: String) -> Self {
        Self { release: Release::new(&address, &version).platforms(&PLATFORMS), address, version }
    }

    fn real(&(name, version): &(&str, &str)) -> Self {
        let provider = Self::stand_in(format!("hashicorp/{name}"), version.to_owned());
        Self { release: provider.release.binary(tool(&format!("terraform-provider-{name}"))), ..provider }
    }
}

pub(crate) fn named(name: &str) -> Option<Vec<Provider>> {
    Some(match name {
        "small" => REAL[..3].iter().map(Provider::real).collect(),
        "estate" => REAL.iter().map(Provider::real).collect(),
        "fleet" => tiny(100, 1),
        "thousand" => tiny(100, 10),
        _ => return None,
    })
}

/// Ordered by version, and then by provider.
pub(crate) fn tiny(providers: usize, versions: usize) -> Vec<Provider> {
    let of_version =
        |minor| (0..providers).map(move |it| Provider::stand_in(format!("fleet/tiny{it}"), format!("1.{minor}.0")));
    (0..versions).flat_map(of_version).collect()
}

/// An origin that has the set, and the total size of its zips.
pub(crate) fn origin_with(set: &[Provider]) -> (Origin, u64) {
    eprintln!("Packing and signing {} versions", set.len());
    let origin = Origin::start();
    let packages = set.iter().flat_map(|provider| origin.add(&provider.release).packages.into_values());
    let size = packages.map(|package| package.size).sum();
    (origin, size)
}

pub(crate) fn requirements(set: &[Provider]) -> Vec<(&str, &str)> {
    set.iter().map(|provider| (provider.address.as_str(), provider.version.as_str())).collect()
}

/// Whether one root module can need all of it. tofu takes one version of a provider at a time.
pub(crate) fn suits_tofu(set: &[Provider]) -> bool {
    set.iter().map(|provider| &provider.address).collect::<BTreeSet<_>>().len() == set.len()
}
