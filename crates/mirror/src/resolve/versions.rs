//! Chooses a version from what a source lists, under the rules `allow`, `deny` and `minimum_age`.

use futures::future::join_all;
use model::{Address, Admission, Constraints, Latest, Version};
use oci::Memo;

use super::need::{Chosen, Need};
use super::skipped::Skipped;
use crate::acquire::{Acquirer, check_age};
use crate::error::{Error, Missing, Refused};
use crate::identity;
use crate::sources::Versions;

/// How many releases of one address are dated at a time.
const MAX_LOOKUPS: usize = 8;

/// Applies `allow` and `deny` to every choice, and lets a range skip what is too young. `acquire` refuses a young pin,
/// since only it knows whether the destination needs anything from the origin.
pub(super) struct Chooser<'a> {
    acquirer: &'a Acquirer<'a>,
    admission: &'a Admission,
    listed: Memo<Address, Result<Versions, Error>>,
    ages: Memo<(Address, Version), Result<(), Error>>,
    /// By range.
    denied: Memo<(Address, String), Option<Version>>,
}

impl<'a> Chooser<'a> {
    pub(super) fn new(acquirer: &'a Acquirer<'a>) -> Self {
        let admission = &acquirer.config.settings.admission;
        Self { acquirer, admission, listed: Memo::default(), ages: Memo::default(), denied: Memo::default() }
    }

    /// The need's fixed version, or else the newest `count` that the source has in its range.
    pub(super) async fn choose(&self, need: &Need, count: Latest) -> Result<Chosen, Error> {
        let Need { address, range, .. } = need;
        if let Some(fixed) = &need.fixed {
            return self.check_fixed(address, fixed).await.map(|()| fixed.clone().into());
        }
        // The source may no longer have a version that is refused.
        self.admission.check_pin(address, range.pinned().as_ref())?;
        let Versions { valid: versions, skipped } = self.list(address).await?;
        let refused = match self.admitted(address, &range.select(&versions, Latest::All), count).await {
            Ok(chosen) => return Ok(chosen),
            Err(refused) => refused,
        };
        let (constraints, place) = (range.to_string(), need.place.clone());
        if let Some((version, objection)) = refused.most_hopeful() {
            return Err(Refused::Range { constraints, place, version, objection }.into());
        }
        let newest = versions.into_iter().max();
        let skipped = if newest.is_some() { skipped.relevant(|version| range.allows(version)) } else { skipped };
        Err(Missing::MatchingVersion { constraints, place, newest, skipped }.into())
    }

    /// The newest version in the need's range if that is denied. Choosing a version reports a failure to list them.
    pub(super) async fn denied_newest(&self, Need { address, range, .. }: &Need) -> Option<Version> {
        if !self.admission.has_bans(address) {
            return None;
        }
        let find = async {
            let newest = range.newest(&self.list(address).await.ok()?.valid);
            newest.filter(|it| self.admission.check_bans(address, it, None).is_err())
        };
        self.denied.get((address.clone(), range.to_string()), find).await
    }

    pub(super) async fn is_listed(&self, address: &Address, version: &Version) -> bool {
        self.list(address).await.is_ok_and(|listed| listed.valid.contains(version))
    }

    pub(super) async fn list(&self, address: &Address) -> Result<Versions, Error> {
        self.listed.get(address.clone(), self.acquirer.versions(address)).await
    }

    /// The first of `candidates` that the settings admit. `None` if there are no candidates.
    pub(super) async fn choose_first(
        &self,
        address: &Address,
        candidates: &[Version],
    ) -> Result<Option<Chosen>, Error> {
        match self.admitted(address, candidates, Latest::Newest(1)).await {
            Ok(chosen) => Ok(Some(chosen)),
            Err(refused) => refused.most_hopeful().map_or(Ok(None), |(_, objection)| Err(objection.into())),
        }
    }

    /// For `install`, where no file has the constraints. A prerelease is chosen only if no range gives another.
    pub(super) async fn newest_tofu(&self, ranges: &[Constraints]) -> Result<Chosen, Error> {
        match ranges {
            [only] => self.admission.check_pin(&Address::Tofu, only.pinned().as_ref())?,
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

    /// Applies `allow` and `deny` to a version that is not chosen from a list.
    pub(super) async fn check_fixed(&self, address: &Address, version: &Version) -> Result<(), Error> {
        Ok(self.admission.check(address, version, self.commit_in_source(address, version).await?.as_deref())?)
    }

    /// The first `count` of `candidates` that the settings admit. No later candidate is looked up.
    async fn admitted(&self, address: &Address, mut candidates: &[Version], count: Latest) -> Result<Chosen, Skipped> {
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
        if chosen.is_empty() {
            return Err(skipped);
        }
        let newest = Chosen::from(chosen.remove(0));
        Ok(Chosen { older: chosen.into(), warnings: skipped.warnings(), ..newest })
    }

    pub(super) async fn admit(&self, address: &Address, version: &Version) -> Result<(), Error> {
        self.admission.check(address, version, None)?;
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
        Ok(store.repository(address).await?.tagged(&version.tag()).await?.as_ref().and_then(identity::commit))
    }
}
