//! Whether a version can be installed from a store, whoever asks.

use std::sync::Arc;

use model::{Address, Admission, Version};

use crate::acquire::{Candidate, Found, Task, check_reviewed};
use crate::error::{Error, Remedy};

#[derive(Clone)]
pub(crate) struct Verdict {
    /// What the store has, if the policy and the signature rules admit it. It may still lack a platform.
    pub(crate) candidate: Option<Arc<Candidate>>,
    /// Warnings, or why it cannot be installed.
    pub(crate) outcome: Result<Vec<String>, Error>,
    /// For a provider that can be installed, although `tofumirror.lock` does not have its signer yet.
    pub(crate) not_locked: Option<Error>,
}

impl Verdict {
    pub(crate) fn into_result(self) -> Result<Arc<Candidate>, Error> {
        self.outcome.map(|_| self.candidate.expect("what can be installed has been found"))
    }
}

/// Whether the task's version can be installed for its platforms: `allow` and `deny` admit it, the store has it, its
/// signature satisfies the task's rules, its packages are complete, and it is as `tofumirror.lock` says.
///
/// `find` reads it from the store. That does not happen if the name alone is refused.
pub(crate) async fn installable(
    admission: &Admission,
    task: &Task,
    find: impl Future<Output = Result<Found, Error>>,
) -> Verdict {
    let admit = async {
        admission.check(&task.address(), &task.version, None)?;
        let found = find.await?;
        admission.check(&task.address(), &task.version, found.stored().and_then(|it| it.artifact.revision()))?;
        Candidate::check(task, found, &task.rules).await
    };
    let candidate = match admit.await {
        Ok(candidate) => candidate,
        Err(error) => return Verdict { candidate: None, outcome: Err(error), not_locked: None },
    };
    let Candidate { found, release, .. } = &candidate;
    let outcome = found
        .check_complete(&task.platforms)
        .and_then(|()| found.check_platforms(task, release).map_err(|error| error.with_remedy(Remedy::AddPlatform)));
    let reviewed = if outcome.is_ok() { check_reviewed(None, task, &candidate).await } else { Ok(true) };
    let not_locked = task.project_lock.as_ref().filter(|_| matches!(reviewed, Ok(false))).map(|lock| lock.not_locked());
    let outcome = match not_locked.clone().filter(|_| task.address().is_module()) {
        Some(error) => Err(error),
        None => reviewed.and(outcome),
    };
    Verdict { candidate: Some(Arc::new(candidate)), outcome, not_locked }
}

/// Those of a store's `versions` that a client may choose from, oldest first. If none is left, the error says why.
pub(crate) fn installable_versions(
    admission: &Admission,
    address: &Address,
    mut versions: Vec<Version>,
) -> Result<Vec<Version>, Error> {
    let mut rule = None;
    versions.retain(|version| admission.check(address, version, None).map_err(|it| rule = Some(it)).is_ok());
    versions.sort();
    rule.filter(|_| versions.is_empty()).map_or(Ok(versions), |rule| Err(rule.into()))
}
