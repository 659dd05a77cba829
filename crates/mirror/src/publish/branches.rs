//! Notices a branch's commit that was copied to a store which already has a later one. Consumers keep getting that.

use std::collections::BTreeMap;

use model::{GitVersion, Version};

use crate::acquire::Acquirer;
use crate::context::Context;
use crate::report::{Item, Status};
use crate::warning::{Advice, Warning};

/// From an origin, a branch's commit always becomes the newest, so this is only about copies from a store.
pub(super) async fn warn_of_later_commits(context: &Context, acquirer: &Acquirer<'_>, items: &mut [Item]) {
    let mut newest: BTreeMap<_, (GitVersion, &mut Item)> = BTreeMap::new();
    for item in items.iter_mut().filter(|item| item.status < Status::Present && !acquirer.source.is_origin()) {
        let Some(version) = item.version.as_ref().and_then(Version::git_branch).cloned() else { continue };
        let branch = version.git_ref().clone();
        if newest.get(&branch).is_none_or(|(known, _)| *known < version) {
            newest.insert(branch, (version, item));
        }
    }
    let Some((destination, branch)) = acquirer.destination.zip(newest.keys().next()) else { return };
    let Ok(repository) = destination.repository(&branch.address().clone().into()).await else { return };
    let tags = repository.tags().await.unwrap_or_default();
    for (version, item) in newest.into_values() {
        let latest = version.git_ref().versions_in(&tags).into_iter().next();
        if let Some(later) = latest.filter(|latest| *latest > version && latest.to_string() != version.to_string()) {
            let text =
                format!("the destination already has the later {later}, which consumers of the branch still get");
            let warning = Warning::new(text, Advice::ExportRewoundBranch);
            context.events.warn(warning.about(&item.name()));
            item.warnings.push(warning);
        }
    }
}
