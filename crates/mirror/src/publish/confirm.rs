//! Finds out whether a tag that this run wrote to a registry has lasted.
//!
//! A registry cannot compare and write in one step. A second `publish` that read the tag before our write can
//! overwrite it afterwards, and a `prune` can delete the manifests below it.

use std::time::Duration;

use futures::future::{try_join, try_join_all};
use model::Platform;
use oci::{Digest, Manifest, Target};
use tokio::time::Instant;

use crate::error::{Conflict, Error};
use crate::report::Item;

/// The shortest wait doubles from this with each round, which lets writers that keep meeting drift apart.
const FIRST_BACKOFF: Duration = Duration::from_millis(50);
/// Each further round means that another process has changed the tag again.
pub(super) const MAX_ROUNDS: u32 = 10;

/// What a tag pointed at, and when.
pub(super) struct Seen {
    digest: Digest,
    /// Only those for a platform, since no run restores what another program has added.
    children: Vec<Digest>,
    at: Instant,
}

impl Seen {
    pub(super) fn now(manifest: &Manifest) -> Self {
        let children = manifest.document().children().iter().filter(|child| child.platform.is_some());
        Self { digest: manifest.digest(), children: children.map(|child| child.digest).collect(), at: Instant::now() }
    }

    /// Waits until other writers have had time to finish, and then checks the tag and its children.
    pub(super) async fn has_lasted(&self, target: &dyn Target, tag: &str, round: u32) -> Result<bool, Error> {
        let Some(settling_time) = target.settling_time() else { return Ok(true) };
        tokio::time::sleep_until(self.at + settling_time.max(FIRST_BACKOFF * 2_u32.pow(round.min(6)))).await;
        let present = try_join_all(self.children.iter().map(|child| target.has_manifest(*child)));
        let (current, present) = try_join(target.resolve(tag), present).await?;
        Ok(current == Some(self.digest) && !present.contains(&false))
    }
}

/// The conflict, if a package that was published `before` is `now` from another build.
pub(super) fn replaced(before: &Item, now: &Item) -> Option<Error> {
    let mut pairs = now.packages.iter().flat_map(|new| before.packages.iter().map(move |old| (old, new)));
    let (_, new) = pairs.find(|(old, new)| old.platform == new.platform && old.digest != new.digest)?;
    let platform = new.platform.clone().unwrap_or(Platform::ANY);
    Some(Conflict::Published { reference: now.reference.clone()?, platform, digest: new.digest? }.into())
}
