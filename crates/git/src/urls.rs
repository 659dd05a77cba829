//! The URLs by which the sources of one run name each git repository. They may have credentials, so none is stored.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;

use model::{GitAddress, GitSource};

use crate::location::Location;

#[derive(Default)]
pub struct Urls(Mutex<HashMap<GitAddress, BTreeSet<Location>>>);

impl Urls {
    pub fn add(&self, source: &GitSource) {
        self.add_location(&source.address, source.url.clone().into());
    }

    pub fn add_location(&self, address: &GitAddress, location: Location) {
        self.0.lock().unwrap().entry(address.clone()).or_default().insert(location);
    }

    /// At least one, in the order in which to try them. Plain HTTP never stands in for a protected connection.
    pub fn of(&self, address: &GitAddress) -> Vec<Location> {
        let known = self.0.lock().unwrap().get(address).cloned().unwrap_or_else(|| [address.https_url().into()].into());
        let (plain, protected): (Vec<_>, Vec<_>) = known.into_iter().partition(|it| it.url.scheme() == "http");
        if protected.is_empty() { plain } else { protected }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_tried_only_if_no_source_has_another_url() {
        for (sources, expected) in [
            (&[][..], &["https://a.example/r"][..]),
            (&["git::http://a.example/r"], &["http://a.example/r"]),
            (
                &[
                    "git@a.example:r.git",
                    "git::http://a.example/r",
                    "git::https://a.example/r",
                    "git::https://b.example/r",
                ],
                &["https://a.example/r", "ssh://git@a.example/r.git"],
            ),
        ] {
            let urls = Urls::default();
            for source in sources {
                urls.add(&GitSource::parse(source).unwrap().unwrap());
            }
            let tried = urls.of(&"git::a.example/r".parse().unwrap());
            assert_eq!(tried.iter().map(Location::text).collect::<Vec<_>>(), expected);
        }
    }
}
