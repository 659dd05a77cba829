//! The one place where a version is chosen, for every command and every kind.

use std::fmt::Display;

use model::{Address, Constraints, Latest, ModuleConstraints, Place, Version};
use oci::Memo;

use crate::acquire::Acquirer;
use crate::error::{Error, Missing};
use crate::sources::Versions;

/// Version constraints. Providers and modules each have their own syntax and rules.
pub(crate) trait Range: Display + Sync {
    fn allows(&self, version: &Version) -> bool;
}

impl Range for Constraints {
    fn allows(&self, version: &Version) -> bool {
        self.allows(version)
    }
}

impl Range for ModuleConstraints {
    fn allows(&self, version: &Version) -> bool {
        self.allows(version)
    }
}

pub(super) enum Choice<'a> {
    /// A locked or pinned version. The source is not asked.
    Exactly(&'a Version),
    /// The newest versions that the source has in a range.
    Newest { range: &'a dyn Range, place: &'a Place, count: Latest },
}

pub(super) struct Chooser<'a> {
    acquirer: &'a Acquirer<'a>,
    listed: Memo<Address, Result<Versions, Error>>,
}

impl<'a> Chooser<'a> {
    pub(super) fn new(acquirer: &'a Acquirer<'a>) -> Self {
        Self { acquirer, listed: Memo::default() }
    }

    /// At least one version, newest first.
    pub(super) async fn choose(&self, address: &Address, choice: Choice<'_>) -> Result<Vec<Version>, Error> {
        let (range, place, count) = match choice {
            Choice::Exactly(version) => return Ok(vec![version.clone()]),
            Choice::Newest { range, place, count } => (range, place, count),
        };
        let Versions { valid: versions, skipped } =
            self.listed.get(address.clone(), self.acquirer.versions(address)).await?;
        let chosen = newest(&versions, range, count);
        if chosen.is_empty() {
            let (constraints, place, newest) = (range.to_string(), place.clone(), versions.into_iter().max());
            let skipped = if newest.is_some() { skipped.relevant(|version| range.allows(version)) } else { skipped };
            return Err(Missing::MatchingVersion { constraints, place, newest, skipped }.into());
        }
        Ok(chosen)
    }

    /// For `install`, where no file has the constraints. A prerelease is chosen only if no range gives another.
    pub(super) async fn newest_tofu(&self, ranges: &[Constraints]) -> Result<Version, Error> {
        let mut available = self.acquirer.versions(&Address::Tofu).await?.valid;
        let chosen = ranges.iter().flat_map(|range| newest(&available, range, Latest::Newest(1)));
        let chosen = chosen.max_by_key(|version| (!version.is_prerelease(), version.clone()));
        available.sort();
        Ok(chosen.ok_or(Missing::Tofu { wanted: ranges.to_vec(), available })?)
    }

    /// The version that tofu would install: the `fixed` one if there is one, or else the newest in the range.
    pub(super) async fn choose_one(
        &self,
        address: &Address,
        fixed: Option<&Version>,
        range: &dyn Range,
        place: &Place,
    ) -> Result<Version, Error> {
        let choice = fixed.map_or(Choice::Newest { range, place, count: Latest::Newest(1) }, Choice::Exactly);
        Ok(self.choose(address, choice).await?.swap_remove(0))
    }
}

/// The newest `count` of `versions` that are in the range, newest first.
pub(crate) fn newest<'a>(
    versions: impl IntoIterator<Item = &'a Version>,
    range: &dyn Range,
    count: Latest,
) -> Vec<Version> {
    count.select(versions.into_iter().filter(|version| range.allows(version)))
}
