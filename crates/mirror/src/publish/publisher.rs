//! Brings every selected version to the destination.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;
use std::time::Duration;

use futures::future::{FutureExt, join};
use model::Address;
use oci::Target;

use super::branches::warn_of_later_commits;
use super::confirm::{MAX_ROUNDS, Seen, replaced};
use super::job::{Job, Outcome};
use super::order::Order;
use super::plan::Action;
use super::signers::Signers;
use crate::acquire::{Acquirer, Candidate, Stored, StoredIn, check_reviewed, is_complete, locate};
use crate::context::Context;
use crate::error::{Error, Unusable};
use crate::event::Finding;
use crate::installable::warn_of_unmirrored_hashes;
use crate::project_lock::Lock;
use crate::report::{Item, Report, Status};
use crate::resolve::{Selected, Selection, VersionId, calls_remote_module, warn_of_left_out};
use crate::scheduler::Slot;
use crate::sources::Store;
use crate::warning::{Advice, Warning};

const MAX_ATTEMPTS: usize = 3;
const PAUSE_BETWEEN_ATTEMPTS: Duration = Duration::from_millis(200);

/// A version's place among the others. One that is published again at the end has none.
type Turn<'a> = (&'a Order<'a>, &'a Slot);

pub(crate) struct Publisher<'a> {
    context: &'a Context,
    acquirer: &'a Acquirer<'a>,
    destination: &'a Store,
    signers: Signers,
    not_locked: Mutex<BTreeSet<VersionId>>,
}

impl<'a> Publisher<'a> {
    pub(crate) fn new(context: &'a Context, acquirer: &'a Acquirer<'a>, destination: &'a Store) -> Self {
        Self { context, acquirer, destination, signers: Signers::default(), not_locked: Mutex::default() }
    }

    pub(crate) async fn publish(&self, Selection { versions, failures }: Selection) -> Report {
        let Context { scheduler, events, .. } = self.context;
        let (written, left_out) = (Mutex::new(Vec::new()), Mutex::new(Vec::new()));
        let order = &Order::of(&versions);
        let work = async |selected, slot: &Slot| {
            let (item, seen) = self.attempt(selected, Some((order, slot))).await;
            order.finish(selected, !item.status.is_failure());
            if selected.is_optional && item.status.is_failure() {
                left_out.lock().unwrap().push(item);
                return selected.task.item(Status::Skipped);
            }
            let is_written = item.status != Status::Unchanged;
            written.lock().unwrap().extend(seen.filter(|_| is_written).map(|seen| (selected, seen)));
            item
        };
        let mut items = scheduler.report(failures, order.versions.iter().copied(), work).await.items;
        items.retain(|item| item.status != Status::Skipped);
        warn_of_left_out(events, &left_out.into_inner().unwrap());
        self.warn_of_not_locked();
        let by_id: HashMap<_, _> =
            items.iter().map(|item| ((item.address.clone(), item.version.clone()), item)).collect();
        let locked = versions.iter().filter_map(|Selected { task, .. }| {
            Some((&task.lock_entries, by_id.get(&(Some(task.address()), Some(task.version.clone())))?))
        });
        warn_of_unmirrored_hashes(
            events,
            locked.flat_map(|(entries, item)| entries.iter().map(move |entry| (entry, *item))),
        );
        self.confirm(written.into_inner().unwrap(), &mut items).await;
        if let Err(error) = self.destination.sync().await {
            let succeeded = items.iter_mut().filter(|item| !item.status.is_failure());
            succeeded.for_each(|item| scheduler.retract(item, error.clone()));
        }
        warn_of_later_commits(self.context, self.acquirer, &mut items).await;
        Report::new(self.signers.warn_of_changes(self.context, items).await)
    }

    /// Publishes each version again whose tag another process has changed, until all have lasted.
    async fn confirm(&self, mut unconfirmed: Vec<(&Selected, Seen)>, items: &mut [Item]) {
        let scheduler = &self.context.scheduler;
        let mut items: HashMap<_, _> =
            items.iter_mut().map(|item| ((item.address.clone(), item.version.clone()), item)).collect();
        for round in 0..MAX_ROUNDS {
            let work = std::mem::take(&mut unconfirmed)
                .into_iter()
                .map(async |(selected, seen)| (selected, Box::pin(self.confirm_version(selected, &seen, round)).await));
            for (selected, outcome) in scheduler.run(work).await {
                let key = (Some(selected.task.address()), Some(selected.task.version.clone()));
                let item = items.get_mut(&key).expect("every version has an item");
                match outcome {
                    Ok(None) => {}
                    Ok(Some((again, _))) if let Some(conflict) = replaced(item, &again) => {
                        scheduler.retract(item, conflict);
                    }
                    Ok(Some((again, seen))) => {
                        **item = Item { status: item.status, warnings: item.warnings.clone(), ..again };
                        unconfirmed.push((selected, seen));
                    }
                    Err(error) => scheduler.retract(item, error),
                }
            }
        }
    }

    /// `None` if the tag has lasted. Otherwise the result of publishing the version again.
    async fn confirm_version(
        &self,
        selected: &Selected,
        seen: &Seen,
        round: u32,
    ) -> Result<Option<(Item, Seen)>, Error> {
        let (task, target) = (&selected.task, self.destination.writable_repository(&selected.task.address()).await?);
        if seen.has_lasted(&*target, &task.version.tag(), round).await? {
            return Ok(None);
        } else if round + 1 == MAX_ROUNDS {
            return Err(Unusable::ContendedTag { reference: task.reference(target.name()) }.into());
        }
        let (item, seen) = self.attempt(selected, None).await;
        item.error.clone().map_or_else(|| Ok(seen.map(|seen| (item, seen))), Err)
    }

    /// Also returns what the tag points at, unless the version failed or this is a dry run.
    async fn attempt(&self, selected: &Selected, turn: Option<Turn<'_>>) -> (Item, Option<Seen>) {
        let mut attempts = 1..;
        loop {
            let is_last = attempts.next() == Some(MAX_ATTEMPTS);
            let (item, seen) = self
                .version(selected, selected.item(Status::Unchanged), turn)
                .await
                .unwrap_or_else(|error| (selected.failure(error), None));
            if is_last || !item.error.as_ref().is_some_and(may_be_from_other_writer) {
                return (item, seen);
            }
            tokio::time::sleep(PAUSE_BETWEEN_ATTEMPTS).await;
        }
    }

    /// Once something is known about the version, an error is recorded in the item, so that both are reported.
    async fn version(
        &self,
        selected: &Selected,
        item: Item,
        turn: Option<Turn<'_>>,
    ) -> Result<(Item, Option<Seen>), Error> {
        let (task, events) = (&selected.task, &self.context.events);
        let target = &self.destination.writable_repository(&task.address()).await?;
        let slot = turn.map(|(_, slot)| slot);
        let (published, candidate) = Box::pin(self.read_both_sides(selected, &**target, slot)).await?;
        let candidate = &candidate;
        let (published, to_registry) = (published.as_ref().map(|it| &it.artifact), self.destination.is_registry());
        let job = Job { acquirer: self.acquirer, events, slot, task, candidate, published, target, to_registry };

        let item = item.with_warnings(candidate.warnings.clone());
        let plan = match job.plan() {
            Ok(plan) => plan,
            Err(error) => return Ok((item.with_error(error), None)),
        };
        let item = item
            .with_release(&candidate.release)
            .with_warnings([plan.warnings.clone(), candidate.release.warnings()].concat());
        let check = async {
            let checked = Box::pin(job.check(plan)).await?;
            Box::pin(self.check_trust(selected, candidate, published.is_none())).await.map(|()| checked)
        };
        let checked = match check.await {
            Ok(checked) => checked,
            Err(error) => return Ok((item.with_error(error), None)),
        };
        let item = item.with_warnings(checked.warnings.clone());
        // A delta has every manifest, but what counts is the change to the store that imports it.
        let on_import = self.acquirer.received.status(task, &job.packages(&checked.plan), &checked.signatures);
        let actions = if on_import == Some(Status::Unchanged) { &[] } else { &checked.plan.actions[..] };
        let calls_remote_module = Box::pin(self.calls_remote_module(selected, candidate)).await;
        let item = Item { calls_remote_module, ..item };
        if let Some((order, slot)) = turn.filter(|_| actions.iter().any(|it| matches!(it, Action::CreateTag)))
            && let Err(error) = order.wait(self.acquirer, selected, slot).await
        {
            return Ok((item.with_error(error), None));
        }
        let (mode, execute) = (self.context.config.mode, Box::pin(job.execute(&checked)));
        let executed = mode.perform(events, &item.name(), actions, execute).await;
        Ok(match executed.unwrap_or_else(|| Ok(job.expected_outcome(&checked))) {
            Ok(Outcome { status, placement, manifest, warnings }) => (
                item.with_status(on_import.unwrap_or(status)).with_placement(placement).with_warnings(warnings),
                manifest.as_ref().map(Seen::now),
            ),
            Err(error) => (item.with_error(error), None),
        })
    }

    /// Compares the version with `tofumirror.lock`, an earlier bundle, and the destination's other versions.
    async fn check_trust(&self, selected: &Selected, candidate: &Candidate, is_new: bool) -> Result<(), Error> {
        let task = &selected.task;
        if !check_reviewed(Some(self.acquirer), task, candidate).await? && !selected.roots.is_empty() {
            self.not_locked.lock().unwrap().insert(selected.id());
        }
        self.acquirer.received.check_unchanged(task, candidate)?;
        if is_new { self.signers.check(&self.context.config.settings, task, &candidate.release) } else { Ok(()) }
    }

    fn warn_of_not_locked(&self) {
        let Some(Lock { file, .. }) = self.acquirer.lock.as_deref() else { return };
        let finding = |(address, version): &VersionId| {
            let place = format!("{address} {version}");
            let message =
                Warning::new(format!("{place} is not locked in `{}` yet", file.display()), Advice::LockProject);
            Finding { cause: "not locked".to_owned(), place, message }
        };
        self.context.events.warn_of(self.not_locked.lock().unwrap().iter().map(finding));
    }

    /// Looks only at a module that gets an `oci://` source, and whose zip needs no download.
    async fn calls_remote_module(&self, selected: &Selected, candidate: &Candidate) -> bool {
        let has_source = self.destination.is_registry() && matches!(selected.task.address(), Address::Module(_));
        let is_local =
            |it: &&Stored| selected.located.is_some() || (!it.in_registry && it.artifact.incomplete().is_empty());
        let Some(stored) = candidate.found.stored().filter(|_| has_source).filter(is_local) else { return false };
        calls_remote_module(self.acquirer, &selected.task, stored).await.unwrap_or(false)
    }

    /// What the destination has of the version, and where to get it from.
    async fn read_both_sides(
        &self,
        selected: &Selected,
        target: &dyn Target,
        slot: Option<&Slot>,
    ) -> Result<(Option<Stored>, Candidate), Error> {
        let (acquirer, task) = (self.acquirer, &selected.task);
        // A module that was found complete in the destination has nothing to be written.
        if let Some(located) = selected.located.as_deref()
            && let Some(stored) = located.found.stored().filter(|it| it.location == StoredIn::Destination)
        {
            return Ok((Some(stored.clone()), located.clone()));
        }
        let published = acquirer.published(task).shared();
        let look_at_newest =
            async { if published.clone().await?.is_none() { self.signers.look(task, target).await } else { Ok(()) } };
        let candidate = async {
            match &selected.located {
                Some(located) => Ok((**located).clone()),
                // A store is read whatever the destination has, so that need not be waited for.
                None if acquirer.source.store().is_some() => locate(acquirer, task, None).await,
                None => {
                    let published = published.clone().await?;
                    // An offer's URLs may expire, so it is not asked for before its packages can be downloaded.
                    if let Some(slot) = slot.filter(|_| !is_complete(task, published.as_ref())) {
                        slot.start_transfer().await;
                    }
                    locate(acquirer, task, published.as_ref()).await
                }
            }
        };
        let (looked, candidate) = join(look_at_newest, candidate).await;
        let candidate = looked.and(candidate)?;
        Ok((published.await?, candidate))
    }
}

/// Whether the tag, or a manifest that was just pushed, may have been deleted or rewritten during the attempt.
fn may_be_from_other_writer(error: &Error) -> bool {
    match error {
        Error::Store(oci::Error::Refused(refusal)) => refusal.is_missing_reference(),
        Error::Unusable(unusable) => matches!(**unusable, Unusable::ContendedTag { .. }),
        _ => false,
    }
}
