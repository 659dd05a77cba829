//! Whether `init` gets a need of a root module from a mirror: the store's verdict, and then the root's lock entry.

use std::sync::Arc;

use model::{Address, Place, Platform, Platforms, Program, Version};
use oci::Memo;
use package::Locked;

use super::lock_check::LockCheck;
use super::store::{Verdict, installable, installable_versions};
use crate::acquire::{Acquirer, Candidate, Task};
use crate::error::{Error, Gap, Missing, Remedy};
use crate::report::{Item, Status};
use crate::resolve::{Chosen, Need, ResolvedRoot};
use crate::sources::{Offered, Store};
use crate::warning::{Advice, Warning};

/// Each version is read once for all roots.
pub(crate) struct Judge<'a> {
    acquirer: &'a Acquirer<'a>,
    /// Whether the client is the command of an `exec`. That runs on this machine, and reports a wrong hash by itself.
    is_for_exec: bool,
    /// By whether the zips have been read too.
    verdicts: Memo<(Address, Version, bool), Verdict>,
    listed: Memo<Address, Option<Vec<Version>>>,
}

impl<'a> Judge<'a> {
    /// For any client that reads the source, on the configured platforms.
    pub(crate) fn new(acquirer: &'a Acquirer<'a>) -> Self {
        Self { acquirer, is_for_exec: false, verdicts: Memo::default(), listed: Memo::default() }
    }

    pub(crate) fn for_exec(acquirer: &'a Acquirer<'a>) -> Self {
        Self { is_for_exec: true, ..Self::new(acquirer) }
    }

    /// `need` is one whose version has been chosen, or has failed.
    pub(crate) async fn item(&self, root: &ResolvedRoot, need: &Need) -> Item {
        let lock_for = self.acquirer.config.lock_for(root.root.program);
        let mut item = Item { lock_for, ..root.item(need, Status::Ok) };
        let outcome = match (need.chosen(), need.error()) {
            (Some(chosen), _) => Box::pin(self.judge(root, need, chosen, &mut item)).await,
            (None, error) => Err(error.expect("the need has been resolved").clone()),
        };
        match outcome {
            Ok(warnings) => item.with_warnings(warnings),
            Err(error) => item.with_verdict(Err(self.explained(need, error).await.with_remedy(need.remedy()))),
        }
    }

    /// What the source has of a need that can be installed from it.
    pub(crate) async fn candidate(&self, need: &Need) -> Option<Arc<Candidate>> {
        let chosen = need.chosen()?;
        self.verdict(&self.task(need, chosen), chosen).await.into_result().ok()
    }

    fn task(&self, need: &Need, chosen: &Chosen) -> Task {
        let task = self.acquirer.task(&need.address, &chosen.version);
        if self.is_for_exec && need.is_provider() { on_this_machine(task) } else { task }
    }

    async fn verdict(&self, task: &Task, chosen: &Chosen) -> Verdict {
        let find = async {
            match &chosen.located {
                Some(located) => Ok(located.found.clone()),
                None => self.acquirer.find(task, &task.platforms).await,
            }
        };
        let admission = &self.acquirer.config.settings.admission;
        self.verdicts.get((task.address(), task.version.clone(), false), installable(admission, task, find)).await
    }

    /// Also adds to `item` what is known of the version, even if it then fails. Returns warnings.
    async fn judge(
        &self,
        root: &ResolvedRoot,
        need: &Need,
        chosen: &Chosen,
        item: &mut Item,
    ) -> Result<Vec<Warning>, Error> {
        let task = self.task(need, chosen);
        let mut verdict = self.verdict(&task, chosen).await;
        if !need.is_provider() {
            verdict.outcome?;
            return match chosen.gaps.iter().find(|gap| matches!(gap, Gap::LargeFiles(_))) {
                Some(gap) => Err(gap.clone().into()),
                None => {
                    Ok(chosen.warnings.iter().map(Warning::from).chain(chosen.gaps.iter().map(Warning::from)).collect())
                }
            };
        }
        // Only `exec` and `serve` can hide a version.
        let skipped = chosen.warnings.iter().filter(|_| !self.is_for_exec);
        item.warnings.extend(skipped.map(|warning| Warning::new(warning, Advice::PruneDenied)));

        let mut lock = self.lock_check(root, need, item);
        if let Some(listed) = verdict.candidate.clone()
            && let Some(offer) = listed.found.offer()
            && (offer.is_local() || lock.is_some_and(|lock| !lock.can_judge(&listed.found.metadata())))
        {
            // tofu can check a folder only by its `h1:` hash.
            let is_unpacked = offer.packages.values().any(Offered::is_unpacked);
            lock = lock.map(|lock| LockCheck { needs_h1: lock.needs_h1 || is_unpacked, ..lock });
            verdict = self.with_zips(&task, &listed).await;
        }
        if let Some(Candidate { found, release, .. }) = verdict.candidate.as_deref() {
            *item = item.clone().with_release(release).with_placement(found.placement(&task));
        }
        let mut warnings: Vec<_> = verdict.outcome?.into_iter().map(Warning::from).collect();
        verdict.candidate.iter().try_for_each(|mirrored| self.check_own_platform(&task, mirrored))?;
        if let Some((lock, mirrored)) = lock.zip(verdict.candidate) {
            lock.lock.check(&mirrored.release, &[])?;
            let mut packages = mirrored.found.metadata();
            packages.retain(|platform, _| task.platforms.contains(platform));
            warnings.extend(lock.check(&packages)?);
        }
        verdict.not_locked.filter(|_| !self.is_for_exec).map_or(Ok(warnings), Err)
    }

    /// Unless the user has named the platforms, the `init` in question is one on this machine.
    fn check_own_platform(&self, task: &Task, Candidate { found, release, .. }: &Candidate) -> Result<(), Error> {
        let Address::Provider(provider) = task.address() else { return Ok(()) };
        if self.acquirer.config.settings.policy(&provider).platforms.is_some() {
            return Ok(());
        }
        let own = on_this_machine(self.acquirer.task(&task.address(), &task.version));
        found.check_platforms(&own, release).map(drop).map_err(|error| error.with_remedy(Remedy::AddPlatform))
    }

    fn lock_check<'n>(&self, root: &ResolvedRoot, need: &'n Need, item: &Item) -> Option<LockCheck<'n>> {
        let Address::Provider(provider) = &need.address else { return None };
        let lock =
            need.lock_entry().map(Locked).filter(|lock| !self.is_for_exec && (lock.has_zh() || lock.has_h1()))?;
        Some(LockCheck {
            lock,
            lock_for: item.lock_for,
            needs_zh: root.root.program == Program::Tofu && self.acquirer.source.store().is_some(),
            needs_h1: self.acquirer.config.settings.policy(provider).platforms.is_some(),
        })
    }

    /// The verdict on a network or filesystem mirror's zips themselves, for when its JSON does not say enough.
    async fn with_zips(&self, task: &Task, listed: &Candidate) -> Verdict {
        let download = async { Ok(self.acquirer.download_all(task, listed.clone()).await?.found) };
        let admission = &self.acquirer.config.settings.admission;
        self.verdicts.get((task.address(), task.version.clone(), true), installable(admission, task, download)).await
    }

    /// For a version that a store does not have, says which it has instead.
    async fn explained(&self, need: &Need, error: Error) -> Error {
        let (address, admission) = (&need.address, &self.acquirer.config.settings.admission);
        let (Error::Missing(missing), Some(store)) = (&error, self.acquirer.source.store()) else { return error };
        let is_tag = matches!(**missing, Missing::Tag { .. });
        if !is_tag && !matches!(**missing, Missing::MatchingVersion { .. }) {
            return error;
        }
        let list = async {
            Some(installable_versions(admission, address, store.versions(address).await.ok()?).unwrap_or_default())
        };
        match self.listed.get(address.clone(), list).await {
            Some(available) if available.is_empty() => absent(store, address, Some(&need.place)).into(),
            Some(available) if is_tag => Missing::VersionInMirror(available).into(),
            _ => error,
        }
    }
}

fn on_this_machine(task: Task) -> Task {
    Task { platforms: Platforms::Only([Platform::current()].into()), ..task }
}

/// The error for an address of which `store` has no version. It names the repository, in case the store is mistyped.
pub(crate) fn absent(store: &Store, address: &Address, place: Option<&Place>) -> Missing {
    Missing::InMirror { repository: store.likely_name(address), place: place.cloned() }
}
