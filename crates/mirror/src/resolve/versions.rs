//! The one place where a version is chosen, for every command and every kind.

use std::fmt::Display;

use futures::future::join_all;
use model::{Address, Admission, Constraints, Latest, ModuleConstraints, Place, Version};
use oci::Memo;

use super::skipped::Skipped;
use crate::acquire::{Acquirer, check_age};
use crate::error::{Error, Missing, Refused};
use crate::identity;
use crate::sources::Versions;

/// How many releases of one address are dated at a time.
const MAX_LOOKUPS: usize = 8;

/// Version constraints. Providers and modules each have their own syntax and rules.
pub(crate) trait Range: Display + Sync {
    fn allows(&self, version: &Version) -> bool;
    fn pinned(&self) -> Option<Version>;
}

impl Range for Constraints {
    fn allows(&self, version: &Version) -> bool {
        self.allows(version)
    }

    fn pinned(&self) -> Option<Version> {
        self.pinned()
    }
}

impl Range for ModuleConstraints {
    fn allows(&self, version: &Version) -> bool {
        self.allows(version)
    }

    fn pinned(&self) -> Option<Version> {
        self.pinned()
    }
}

pub(super) enum Choice<'a> {
    /// A locked or pinned version. The source is not asked.
    Exactly(&'a Version),
    /// The newest versions that the source has in a range.
    Newest { range: &'a dyn Range, place: &'a Place, count: Latest },
}

/// The result of a choice.
pub(crate) struct Chosen<T> {
    pub(crate) version: T,
    /// About the newer versions that the settings refuse.
    pub(crate) warnings: Vec<String>,
}

/// Applies `allow` and `deny` to every choice, and lets a range skip what is too young. `acquire` refuses a young pin,
/// since only it knows whether the destination needs anything from the origin.
pub(super) struct Chooser<'a> {
    acquirer: &'a Acquirer<'a>,
    admission: &'a Admission,
    listed: Memo<Address, Result<Versions, Error>>,
    ages: Memo<(Address, Version), Result<(), Error>>,
}

impl<'a> Chooser<'a> {
    pub(super) fn new(acquirer: &'a Acquirer<'a>) -> Self {
        let admission = &acquirer.config.settings.admission;
        Self { acquirer, admission, listed: Memo::default(), ages: Memo::default() }
    }

    /// At least one version, newest first.
    pub(super) async fn choose(&self, address: &Address, choice: Choice<'_>) -> Result<Chosen<Vec<Version>>, Error> {
        let (range, place, count) = match choice {
            Choice::Exactly(version) => {
                self.check(address, version, self.commit_in_source(address, version).await?.as_deref())?;
                return Ok(Chosen { version: vec![version.clone()], warnings: Vec::new() });
            }
            Choice::Newest { range, place, count } => (range, place, count),
        };
        self.check_range(address, range)?;
        let Versions { valid: versions, skipped } =
            self.listed.get(address.clone(), self.acquirer.versions(address)).await?;
        let (chosen, refused) = self.admitted(address, &newest(&versions, range, Latest::All), count).await;
        if !chosen.is_empty() {
            return Ok(Chosen { version: chosen, warnings: refused.warnings() });
        }
        let (constraints, place) = (range.to_string(), place.clone());
        if let Some((version, objection)) = refused.most_hopeful() {
            return Err(Refused::Range { constraints, place, version, objection }.into());
        }
        let newest = versions.into_iter().max();
        let skipped = if newest.is_some() { skipped.relevant(|version| range.allows(version)) } else { skipped };
        Err(Missing::MatchingVersion { constraints, place, newest, skipped }.into())
    }

    /// The version that tofu would install: the `fixed` one if there is one, or else the newest in the range.
    pub(super) async fn choose_one(
        &self,
        address: &Address,
        fixed: Option<&Version>,
        range: &dyn Range,
        place: &Place,
    ) -> Result<Chosen<Version>, Error> {
        let choice = fixed.map_or(Choice::Newest { range, place, count: Latest::Newest(1) }, Choice::Exactly);
        let Chosen { mut version, warnings } = self.choose(address, choice).await?;
        Ok(Chosen { version: version.swap_remove(0), warnings })
    }

    /// The first of `candidates` that the settings admit. `None` if there are no candidates.
    pub(super) async fn choose_first(
        &self,
        address: &Address,
        candidates: &[Version],
    ) -> Result<Option<Chosen<Version>>, Error> {
        let (mut chosen, refused) = self.admitted(address, candidates, Latest::Newest(1)).await;
        match chosen.pop() {
            Some(version) => Ok(Some(Chosen { version, warnings: refused.warnings() })),
            None => refused.most_hopeful().map_or(Ok(None), |(_, objection)| Err(objection.into())),
        }
    }

    /// For `install`, where no file has the constraints. A prerelease is chosen only if no range gives another.
    pub(super) async fn newest_tofu(&self, ranges: &[Constraints]) -> Result<Chosen<Version>, Error> {
        match ranges {
            [only] => self.check_range(&Address::Tofu, only)?,
            _ => self.admission.check_address(&Address::Tofu)?,
        }
        let mut available = self.acquirer.versions(&Address::Tofu).await?.valid;
        available.sort();
        let matching = available.iter().rev().filter(|version| ranges.iter().any(|range| range.allows(version)));
        let mut matching: Vec<_> = matching.cloned().collect();
        matching.sort_by_key(Version::is_prerelease);
        let chosen = self.choose_first(&Address::Tofu, &matching).await?;
        Ok(chosen.ok_or(Missing::Tofu { wanted: ranges.to_vec(), available })?)
    }

    /// Applies `allow` and `deny`. `commit` is the one that a git module's version stands for, if that is known.
    pub(super) fn check(&self, address: &Address, version: &Version, commit: Option<&str>) -> Result<(), Error> {
        Ok(self.admission.check(address, version, commit)?)
    }

    /// What can be refused without asking the source, which may no longer have the version.
    pub(super) fn check_range(&self, address: &Address, range: &dyn Range) -> Result<(), Error> {
        Ok(self.admission.check_pin(address, range.pinned().as_ref())?)
    }

    /// The first `count` of `candidates` that the settings admit. No later candidate is looked up.
    async fn admitted(&self, address: &Address, mut candidates: &[Version], count: Latest) -> (Vec<Version>, Skipped) {
        let (mut chosen, mut skipped) = (Vec::new(), Skipped::default());
        let count = if let Latest::Newest(count) = count { count } else { usize::MAX };
        while chosen.len() < count && !candidates.is_empty() {
            let next;
            (next, candidates) = candidates.split_at((count - chosen.len()).min(MAX_LOOKUPS).min(candidates.len()));
            for (version, outcome) in next.iter().zip(join_all(next.iter().map(|it| self.admit(address, it))).await) {
                match outcome {
                    Err(Error::Refused(refused)) => skipped.0.push((version.clone(), refused.objection().clone())),
                    // A broken release is reported by its own item, which is judged again before any download.
                    Ok(()) | Err(_) => chosen.push(version.clone()),
                }
            }
        }
        (chosen, skipped)
    }

    async fn admit(&self, address: &Address, version: &Version) -> Result<(), Error> {
        self.check(address, version, None)?;
        if self.admission.minimum_age(address).is_none() {
            return Ok(());
        }
        let task = self.acquirer.task(address, version);
        self.ages.get((address.clone(), version.clone()), check_age(self.acquirer, &task)).await
    }

    /// `None` unless a ban depends on it, and the source is a store that has the version.
    async fn commit_in_source(&self, address: &Address, version: &Version) -> Result<Option<String>, Error> {
        let store = self.acquirer.source.store().filter(|_| self.admission.bans_commits(address));
        let Some(store) = store else { return Ok(None) };
        Ok(store.repository(address)?.tagged(&version.tag()).await?.as_ref().and_then(identity::commit))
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
