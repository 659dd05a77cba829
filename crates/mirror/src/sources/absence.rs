//! Tells a repository that does not exist from one that may not be read. Quay and Docker Hub refuse both alike.

use net::StatusCode;
use oci::{ReadOnlyTarget, Refusal};

use crate::error::Error;

/// The refusal in `error`, if it is best explained by there being no such repository.
///
/// `has_read_other` says that the same login has just read another repository. If it has never been able to read
/// anything, a denial is more likely to be what it says.
pub fn absent_repository(error: &Error, has_read_other: bool) -> Option<&Refusal> {
    let Error::Store(error) = error else { return None };
    error.refusal().filter(|refusal| refusal.may_be_absent && (has_read_other || refusal.depth_accepted))
}

/// For a repository that nothing has been published to. Artifactory answers a valid login with 403 for that.
pub(crate) fn may_not_exist(refusal: &Refusal) -> bool {
    refusal.may_be_absent || (refusal.status == StatusCode::FORBIDDEN && refusal.login.is_some())
}

/// The tags of a repository that is about to be written to. If a refusal has another cause, the write reports that.
pub(crate) async fn existing_tags(destination: &dyn ReadOnlyTarget) -> Result<Vec<String>, Error> {
    match destination.tags().await {
        Err(oci::Error::Refused(_)) => Ok(Vec::new()),
        tags => Ok(tags?),
    }
}
