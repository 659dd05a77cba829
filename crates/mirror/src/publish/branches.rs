//! Notices a branch's commit that was copied to a store which already has a later one. Consumers keep getting that.

use std::collections::BTreeMap;

use model::{GitVersion, ProviderAddress, Version};

use crate::acquire::Acquirer;
use crate::context::Context;
use crate::report::{Item, Status};

/// From an origin, a branch's commit always becomes the newest, so this is only about copies from a store.
pub(super) async fn warn_of_later_commits(context: &Context, acquirer: &Acquirer<'_>, items: &mut [Item]) {
    let mut newest: BTreeMap<_, (GitVersion, &mut Item)> = BTreeMap::new();
    for item in items.iter_mut().filter(|item| item.status < Status::Present && !acquirer.source.is_origin()) {
        let Some(version) = item.version.as_ref().and_then(Version::git_branch).cloned() else { continue };
        let branch = (version.address().clone(), version.reference().to_owned());
        if newest.get(&branch).is_none_or(|(known, _)| *known < version) {
            newest.insert(branch, (version, item));
        }
    }
    let Some(destination) = acquirer.destination.filter(|_| !newest.is_empty()) else { return };
    let Ok(repository) = destination.repository(&ProviderAddress::of_git_modules().into()) else { return };
    let tags = repository.tags().await.unwrap_or_default();
    for (version, item) in newest.into_values() {
        let latest = version.versions_in(tags.iter().map(String::as_str)).into_iter().max();
        if let Some(later) = latest.filter(|latest| *latest > version && latest.to_string() != version.to_string()) {
            let warning = format!(
                "the destination already has the later {later}, which consumers of the branch still get; \
                if the branch was rewound, export it from its git host again, with `--since` for this destination"
            );
            context.events.warn(&format!("{}: {warning}", item.name()));
            item.warnings.push(warning);
        }
    }
}
