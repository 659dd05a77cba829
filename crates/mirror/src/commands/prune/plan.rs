//! What is to be deleted from one repository.

use std::collections::BTreeMap;

use model::{Address, GitVersion, Version};
use oci::{Deletion, Inventory, Outcome, ReadOnlyTarget, Removal};

use crate::context::Context;
use crate::error::Error;
use crate::kinds;
use crate::report::{Item, Status};
use crate::sources::Store;

pub(super) struct RepositoryPlan {
    /// The first of its addresses.
    address: Address,
    /// Versions that stay, although the set does not select them.
    pub(super) kept: Vec<Item>,
    /// One for each removal of `plan`.
    pub(super) unwanted: Vec<Item>,
    plan: oci::Plan,
}

impl RepositoryPlan {
    /// `addresses` are those of the repository. The items of `by_tag` get `status` until they are deleted.
    pub(super) async fn new(
        repository: &dyn ReadOnlyTarget,
        inventory: Inventory,
        addresses: &[&Address],
        by_tag: &BTreeMap<String, (Address, Version)>,
        status: Status,
    ) -> Result<Self, Error> {
        let plan = inventory.plan(repository, &by_tag.keys().cloned().collect()).await?;
        let item = |Removal { tag, digest, is_resumed, deletes }: &Removal| {
            // Only the tag is left of what an interrupted run was deleting.
            let unfinished = || {
                let is_its =
                    |it: &&&Address| matches!(it, Address::Git(git) if tag.starts_with(&GitVersion::tag_prefix(git)));
                ((*addresses.iter().find(is_its).unwrap_or(&addresses[0])).clone(), Version::from_tag(tag))
            };
            let (address, version) =
                by_tag.get(tag).cloned().map_or_else(unfinished, |(address, version)| (address, Some(version)));
            let (status, warning) = match (deletes.is_empty(), is_resumed) {
                (true, _) => (Status::Kept, Some("it is kept, because another tag uses its digest")),
                (false, true) => (status, Some("an earlier `prune` deleted its tag, but did not finish")),
                (false, false) => (status, None),
            };
            let (reference, digest) = (Some(format!("{}:{tag}", repository.name())), Some(*digest));
            Item { reference, digest, ..Item::new(address, version, status) }.with_warnings(warning)
        };
        let unwanted = plan.removals.iter().map(item).collect();
        Ok(Self { address: addresses[0].clone(), kept: Vec::new(), unwanted, plan })
    }

    /// Records the outcome in each item.
    pub(super) async fn execute(&mut self, Context { config, events, .. }: &Context, store: &Store) {
        let Self { address, unwanted, plan, .. } = self;
        let mut parts: Vec<_> =
            unwanted.iter().zip(&plan.removals).map(|(item, removal)| (item.name(), &removal.deletes[..])).collect();
        parts.push((address.to_string(), &plan.records));
        let run = async {
            match store.writable_repository(address).await {
                Ok(target) => {
                    let outcomes = Deletion::run(&*target, plan, kinds::of(address).package_type()).await;
                    outcomes.into_iter().map(|outcome| outcome.map_err(Error::from)).collect()
                }
                Err(error) => vec![Err(error); plan.removals.len()],
            }
        };
        let outcomes = config.mode.perform_together(events, &parts, run).await.unwrap_or_default();
        for (item, outcome) in unwanted.iter_mut().zip(outcomes).filter(|(item, _)| item.status != Status::Kept) {
            *item = match outcome {
                Ok(Outcome::Deleted) => item.clone().with_status(Status::Deleted),
                Ok(Outcome::Rewritten) => item
                    .clone()
                    .with_status(Status::Kept)
                    .with_warnings(["it is kept, because another process has just published it".to_owned()]),
                Err(error) => item.clone().with_error(error),
            };
        }
    }
}
