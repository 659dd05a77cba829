//! Whether a version can be installed from a store, whoever asks.

use std::sync::Arc;

use model::{Address, Admission, Version};

use crate::acquire::{Candidate, Found, Task};
use crate::error::{Error, Remedy};

#[derive(Clone)]
pub(crate) struct Verdict {
    /// What the store has, if the policy and the signature rules admit it. It may still lack a platform.
    pub(crate) candidate: Option<Arc<Candidate>>,
    /// Warnings, or why it cannot be installed.
    pub(crate) outcome: Result<Vec<String>, Error>,
}

impl Verdict {
    pub(crate) fn into_result(self) -> Result<Arc<Candidate>, Error> {
        self.outcome.map(|_| self.candidate.expect("what can be installed has been found"))
    }
}

/// Whether the task's version can be installed for its platforms: `allow` and `deny` admit it, the store has it, its
/// signature satisfies the task's rules, and its packages are complete.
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
        Err(error) => return Verdict { candidate: None, outcome: Err(error) },
    };
    let Candidate { found, release, .. } = &candidate;
    let outcome = found
        .check_complete(&task.platforms)
        .and_then(|()| found.check_platforms(task, release).map_err(|error| error.with_remedy(Remedy::AddPlatform)));
    Verdict { candidate: Some(Arc::new(candidate)), outcome }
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
