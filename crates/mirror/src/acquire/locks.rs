//! Compares a release with the lock entries that selected it, with as few downloads as possible.

use model::Platforms;
use package::{Build, Locked, Release};

use super::acquirer::Acquirer;
use super::task::Task;
use crate::artifact::{Metadata, known};
use crate::error::Error;
use crate::warning::{Advice, Warning};

/// `packages` are those that are published or staged. Returns warnings.
///
/// An entry with only `h1:` hashes may be for a platform that is not mirrored, which only that platform's zip can show.
pub(crate) async fn check_locks(
    acquirer: &Acquirer<'_>,
    task: &Task,
    release: &Release,
    mut packages: Vec<Metadata>,
    may_download: bool,
) -> Result<Vec<Warning>, Error> {
    let compare = |lock: Locked<'_>, packages: &[Metadata]| lock.compare(release, &known(packages));
    let (config, mut warnings) = (acquirer.config, Vec::new());
    for lock in task.locks() {
        match compare(lock, &packages) {
            Build::Same => continue,
            Build::Other => return Err(lock.conflict().into()),
            Build::Unknown if !may_download => {
                let text = format!("{} has only `h1:` hashes, and none is for a mirrored platform", lock.place());
                warnings.push(Warning::new(text, Advice::Lock(config.lock_for(config.default_program()))));
                continue;
            }
            Build::Unknown => {}
        }
        let all = acquirer.candidate(task, &Platforms::All).await?;
        let mut platforms = all.found.metadata().into_keys();
        while compare(lock, &packages) != Build::Same {
            let next = Platforms::Only([platforms.next().ok_or_else(|| lock.conflict())?].into());
            let (stored, _) = Box::pin(acquirer.download(task, &all, &next, None)).await?;
            packages.extend(stored.artifact.metadata().into_values());
        }
    }
    Ok(warnings)
}
