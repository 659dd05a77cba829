//! Checks and executes the plan for one version.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::{FutureExt, try_join, try_join_all};
use model::{Platform, Platforms};
use oci::{Digest, Manifest, Repository};

use super::plan::{Action, Plan, Situation};
use crate::acquire::{Acquirer, Candidate, Staged, Stored, StoredIn, Task, check_locks};
use crate::artifact::{Artifact, Metadata, metadata_of};
use crate::error::{Error, Missing};
use crate::event::{Direction, Events};
use crate::report::{Placement, Status};
use crate::scheduler::Slot;
use crate::sources::Store;
use crate::warning::Warning;

pub(super) struct Job<'a> {
    pub(super) acquirer: &'a Acquirer<'a>,
    pub(super) events: &'a Events,
    /// A version that is published again at the end has none.
    pub(super) slot: Option<&'a Slot>,
    pub(super) task: &'a Task,
    pub(super) candidate: &'a Candidate,
    pub(super) published: Option<&'a Artifact>,
    pub(super) target: &'a Repository,
    pub(super) to_registry: bool,
}

/// A plan that has passed every check that needs no download from an upstream.
pub(super) struct Checked<'a> {
    pub(super) plan: Plan,
    /// `None` if nothing is copied, or if the packages have to be downloaded first.
    staged: Option<Staged<'a>>,
    /// What the destination will have. `None` if that depends on a download.
    expected: Option<Artifact>,
    /// The manifests of the cosign signatures that are copied along with a change.
    pub(super) signatures: Vec<Digest>,
    pub(super) warnings: Vec<Warning>,
}

pub(super) struct Outcome {
    pub(super) status: Status,
    pub(super) placement: Placement,
    /// What the tag points at. `None` if the plan was not executed.
    pub(super) manifest: Option<Manifest>,
    pub(super) warnings: Vec<Warning>,
}

impl<'a> Job<'a> {
    pub(super) fn plan(&self) -> Result<Plan, Error> {
        let Candidate { found, release, available, .. } = self.candidate;
        Plan::new(&Situation {
            wanted: &self.task.platforms,
            require_platforms: self.task.require_platforms,
            tag_exists: self.published.is_some(),
            complete: self.published.map(Artifact::complete).unwrap_or_default(),
            incomplete: self.published.map(Artifact::incomplete).unwrap_or_default(),
            offered: found.metadata().into_keys().collect(),
            location: found.stored().map(|stored| stored.location),
            available,
            built: release.built(),
        })
    }

    /// Writes nothing.
    pub(super) async fn check(&self, mut plan: Plan) -> Result<Checked<'a>, Error> {
        let (Candidate { found, release, .. }, platforms) = (self.candidate, plan.platforms());
        if let Some(published) = self.published {
            published.check_unchanged(release, &found.metadata())?;
        }
        self.task.locks().try_for_each(|lock| lock.check(release, &[]))?;
        let (staged, expected, warnings) = match found.stored() {
            _ if platforms.is_empty() => (None, self.published.cloned(), self.check_locks(None, false).await?),
            Some(stored) => {
                self.check_blobs_exist(stored, &platforms).await?;
                self.start_transfer().await;
                Box::pin(self.acquirer.check_commit(self.task, stored)).await?;
                let (staged, warnings) = self.stage(stored.clone(), &platforms, false).await?;
                let expected = staged.merge(self.target.name(), self.published)?;
                (Some(staged), Some(expected), warnings)
            }
            None => {
                if let Some(published) = self.published {
                    published.check_addition(release, &self.task.rules, &self.offered(&platforms)).await?;
                }
                (None, None, Vec::new())
            }
        };
        let mut signatures = Vec::new();
        if let Some(source) = self.source().filter(|source| expected.as_ref().is_some_and(|it| is_copy_of(it, source)))
        {
            let (repository, digest) = (&*source.repository, source.artifact.manifest.digest());
            let offered = self.acquirer.signatures(source.repository.clone(), digest).await?;
            let has_signatures = if plan.actions.is_empty() {
                !offered.is_empty() && oci::has_new_signatures(repository, &**self.target, digest).await?
            } else {
                signatures = offered;
                !signatures.is_empty()
            };
            plan.actions.extend(has_signatures.then_some(Action::CopySignatures));
        }
        Ok(Checked { plan, staged, expected, signatures, warnings })
    }

    /// The outcome of executing the plan, as far as it is known in advance.
    pub(super) fn expected_outcome(&self, checked: &Checked<'_>) -> Outcome {
        let placement = if let Some(expected) = &checked.expected {
            self.placement(expected.clone())
        } else {
            let mut packages = self.packages(&checked.plan);
            packages.extend(self.published.iter().flat_map(|published| published.complete_metadata()));
            self.task.placement(self.target.name(), None, packages)
        };
        Outcome { status: checked.plan.status(), placement, manifest: None, warnings: Vec::new() }
    }

    pub(super) async fn execute(&self, checked: &Checked<'a>) -> Result<Outcome, Error> {
        const ORDER: &str = "a plan downloads before it copies or tags, and tags before it copies signatures";
        let (target, mut artifact) = (&**self.target, self.published.cloned());
        let (mut status, mut warnings, mut downloaded) = (Status::Unchanged, Vec::new(), None);
        for action in &checked.plan.actions {
            let staged = downloaded.as_ref().or(checked.staged.as_ref());
            match action {
                Action::Download(platforms) => {
                    self.start_transfer().await;
                    // A registry that denies the push then does so before anything large is downloaded.
                    oci::push_empty_config(target).await?;
                    let (staged, more_warnings) = Box::pin(self.download(platforms)).await?;
                    downloaded = Some(staged);
                    warnings.extend(more_warnings);
                }
                Action::Copy(platforms) | Action::Repair(platforms) => {
                    self.start_transfer().await;
                    let direction = if self.to_registry { Direction::Upload } else { Direction::Copy };
                    let copy = staged.expect(ORDER).copy(platforms, target, self.events, direction);
                    Box::pin(copy).await?;
                    if matches!(action, Action::Repair(_)) {
                        status = Status::Updated;
                    }
                }
                Action::CreateTag | Action::UpdateTag => {
                    self.slot.into_iter().for_each(Slot::end_transfer);
                    // A layout writes its tags in batches, so waiting for one must not keep other versions out of it.
                    let release = || self.slot.into_iter().for_each(Slot::release);
                    if !self.to_registry {
                        release();
                    }
                    let tag = staged.expect(ORDER).tag(target, artifact).inspect(|_| release());
                    let save = try_join_all(downloaded.iter().map(|staged| self.acquirer.save(self.task, staged)));
                    let ((tagged, change), _) = Box::pin(try_join(tag, save)).await?;
                    (artifact, status) = (Some(tagged), status.min(change));
                }
                Action::CopySignatures => {
                    let tagged = artifact.as_ref().expect(ORDER);
                    if let Some(source) = self.source().filter(|source| is_copy_of(tagged, source))
                        && oci::copy_signatures(&*source.repository, target, tagged.manifest.digest()).await?
                    {
                        status = status.min(Status::Updated);
                    }
                }
            }
        }
        let artifact = artifact.expect("a plan for a version that is not published creates its tag");
        if status != Status::Unchanged {
            warnings.extend(self.outdated_signatures(&artifact).await?.map(Warning::from));
        }
        let manifest = Some(artifact.manifest.clone());
        Ok(Outcome { status, manifest, placement: self.placement(artifact), warnings })
    }

    async fn start_transfer(&self) {
        if let Some(slot) = self.slot {
            slot.start_transfer().await;
        }
    }

    async fn download(&self, platforms: &BTreeSet<Platform>) -> Result<(Staged<'a>, Vec<Warning>), Error> {
        let (only, upload_to) = (Platforms::Only(platforms.clone()), self.to_registry.then_some(self.target));
        let (stored, warnings) = self.acquirer.download(self.task, self.candidate, &only, upload_to).await?;
        let (staged, lock_warnings) = self.stage(stored, platforms, true).await?;
        Ok((staged, warnings.into_iter().map(Warning::from).chain(lock_warnings).collect()))
    }

    async fn stage(
        &self,
        stored: Stored,
        platforms: &BTreeSet<Platform>,
        may_download: bool,
    ) -> Result<(Staged<'a>, Vec<Warning>), Error> {
        let staged = Staged::new(self.task, &self.candidate.release, stored, platforms)?;
        let warnings = self.check_locks(Some(&staged), may_download).await?;
        if let Some(published) = self.published {
            staged.check_against(published).await?;
        }
        Ok((staged, warnings))
    }

    async fn check_locks(&self, staged: Option<&Staged<'_>>, may_download: bool) -> Result<Vec<Warning>, Error> {
        let packages =
            self.published.map(|artifact| &artifact.packages).into_iter().chain(staged.map(Staged::packages));
        let known = packages.flat_map(|packages| metadata_of(packages).into_values()).collect();
        check_locks(self.acquirer, self.task, &self.candidate.release, known, may_download).await
    }

    /// A delta has manifests without their zips, which the destination must then already have.
    async fn check_blobs_exist(&self, stored: &Stored, platforms: &BTreeSet<Platform>) -> Result<(), Error> {
        let mut missing = Vec::new();
        for platform in platforms & &stored.artifact.incomplete() {
            match &stored.artifact.packages[&platform].zip {
                Some(zip) if self.target.has_blob(zip).await? => {}
                zip => missing.push((platform, zip.as_ref().map(|zip| zip.digest))),
            }
        }
        match self.acquirer.source.store() {
            _ if missing.is_empty() => Ok(()),
            Some(Store::Bundle(_)) => Err(Missing::InDelta(missing).into()),
            _ => Err(Missing::InSourceStore(missing).into()),
        }
    }

    /// A warning if cosign signed the source's manifest, or the one that was replaced, rather than the `tagged` one.
    async fn outdated_signatures(&self, tagged: &Artifact) -> Result<Option<String>, Error> {
        let (repository, earlier): (&dyn oci::ReadOnlyTarget, _) = match (self.source(), self.published) {
            (Some(source), _) => (&*source.repository, source.artifact.manifest.digest()),
            (None, Some(published)) => (&**self.target, published.manifest.digest()),
            (None, None) => return Ok(None),
        };
        let now = tagged.manifest.digest();
        Ok((earlier != now && !oci::signatures_of(repository, earlier).await?.is_empty())
            .then(|| format!("the cosign signatures are for {earlier}, which has other platforms; sign {now} again")))
    }

    /// Those that the plan copies.
    pub(super) fn packages(&self, plan: &Plan) -> BTreeMap<Platform, Metadata> {
        self.offered(&plan.platforms())
    }

    fn offered(&self, platforms: &BTreeSet<Platform>) -> BTreeMap<Platform, Metadata> {
        self.candidate.found.metadata().into_iter().filter(|(platform, _)| platforms.contains(platform)).collect()
    }

    /// The version in the source, if that is a store.
    fn source(&self) -> Option<&Stored> {
        self.candidate.found.stored().filter(|stored| stored.location == StoredIn::Source)
    }

    fn placement(&self, artifact: Artifact) -> Placement {
        let (repository, in_registry) = (self.target.clone(), self.to_registry);
        Stored { artifact, repository, location: StoredIn::Destination, in_registry }.placement(self.task)
    }
}

fn is_copy_of(artifact: &Artifact, source: &Stored) -> bool {
    artifact.manifest.digest() == source.artifact.manifest.digest()
}
