//! Completes a resolution by asking a source: follows the module calls, and chooses the providers' versions.

use std::collections::{BTreeMap, HashMap, HashSet};

use model::{Address, Constraints, Latest, Version};

use super::calls::CallFollower;
use super::counterparts::{is_absence, is_in_source, warn_of_left_out};
use super::gaps::warn_of_omissions;
use super::need::{Choice, Chosen, Need};
use super::oci_sources::OciSources;
use super::resolution::Resolution;
use super::root::ResolvedRoot;
use super::search_warnings;
use super::selection::{Selected, Selection};
use super::unused_blocks::check_blocks;
use super::versions::Chooser;
use crate::acquire::Acquirer;
use crate::context::Context;
use crate::error::{Error, Usage};
use crate::report::Item;

pub(crate) struct Resolver<'a> {
    context: &'a Context,
    acquirer: &'a Acquirer<'a>,
    chooser: Chooser<'a>,
}

impl<'a> Resolver<'a> {
    pub(crate) fn new(context: &'a Context, acquirer: &'a Acquirer<'a>) -> Self {
        Self { context, acquirer, chooser: Chooser::new(acquirer) }
    }

    /// Follows the calls, and then chooses the providers' versions.
    pub(crate) async fn resolve(&self, resolution: &mut Resolution) -> Result<(), Error> {
        self.follow_calls(resolution).await?;
        self.choose(resolution.roots.iter_mut().flat_map(|root| &mut root.needs), false).await;
        Ok(())
    }

    /// Chooses the version of each module at any depth, and adds what it requires to the root that calls it.
    pub(crate) async fn follow_calls(&self, resolution: &mut Resolution) -> Result<(), Error> {
        if !resolution.has_calls_to_follow() {
            return Ok(());
        }
        let (context, config, purpose) = (self.context, &self.context.config, resolution.purpose);
        let stores = self.acquirer.destination.into_iter().chain(self.acquirer.source.store());
        let oci_sources = OciSources::new(config, stores, resolution.needs())
            .assuming_public_registry(!self.acquirer.source.is_origin());
        // How a module is fetched must not depend on which root is read first.
        for root in &resolution.roots {
            for need in root.modules().filter(|need| need.is_mirrored()) {
                self.acquirer.callers.add(&need.address, &root.root.path);
                need.range.git_source().into_iter().for_each(|source| self.acquirer.commits().urls().add(source));
            }
        }

        let follower = &CallFollower::new(config, self.acquirer, &self.chooser, oci_sources);
        let work = std::mem::take(&mut resolution.roots)
            .into_iter()
            .enumerate()
            .map(async |(number, unfollowed)| (number, follower.follow(unfollowed.root, Vec::new()).await));
        let mut followed = context.scheduler.run(work).await;
        followed.sort_by_key(|(number, _)| *number);
        for (_, roots) in followed {
            for (root, needs) in roots {
                resolution.add(ResolvedRoot::new(config, purpose, root, needs));
            }
        }
        search_warnings::report(context, follower.take_warnings())
    }

    /// Chooses a version for each of `needs` that is still open, and is in this shard.
    ///
    /// For a set, `latest` adds older versions, and a range that many root modules have fails only once.
    pub(crate) async fn choose<'n>(&self, needs: impl Iterator<Item = &'n mut Need>, is_set: bool) {
        let mut by_address: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for need in needs.filter(|need| matches!(need.choice, Choice::Open)) {
            by_address.entry(need.address.clone()).or_default().push(need);
        }
        by_address.retain(|address, _| self.context.config.in_shard(address));
        let work = by_address.into_iter().map(async |(address, needs)| {
            let (count, mut known) = (if is_set { self.latest(&address) } else { Latest::Newest(1) }, HashMap::new());
            for need in needs {
                let key = need.fixed.clone().ok_or_else(|| need.range.to_string());
                need.choice = match known.get(&key) {
                    Some(choice @ Choice::Chosen(_)) => choice.clone(),
                    Some(choice) if is_set => choice.clone(),
                    _ => match self.chooser.choose(need, count).await {
                        Ok(chosen) => Choice::Chosen(chosen),
                        Err(error) => need.no_choice(error),
                    },
                };
                known.entry(key).or_insert_with(|| need.choice.clone());
            }
        });
        self.context.scheduler.run(work).await;
    }

    fn latest(&self, address: &Address) -> Latest {
        let settings = &self.context.config.settings;
        match address {
            Address::Provider(provider) => settings.policy(provider).latest,
            Address::Tofu => settings.tofu_policy().latest,
            _ => Latest::default(),
        }
    }

    /// Follows the calls of a set, and warns of what it leaves out. Returns the failures that are not those of a need.
    pub(crate) async fn follow_set(&self, set: &mut Resolution) -> Result<Vec<Item>, Error> {
        self.follow_calls(set).await?;
        check_blocks(self.context, set, false)?;
        Ok(warn_of_omissions(self.context, set))
    }

    /// Chooses the versions of a set whose calls have been followed. `failures` are those that are known already.
    pub(crate) async fn select(&self, set: &mut Resolution, failures: Vec<Item>) -> Result<Selection, Error> {
        if failures.is_empty() && set.is_empty(&self.context.config) {
            return Err(Usage::EmptySet.into());
        }
        self.choose(set.roots.iter_mut().flat_map(|root| &mut root.needs).chain(&mut set.tofu), true).await;
        let (mut selection, mut optional_failures) = Selection::of(set, self.acquirer, failures);
        if self.acquirer.source.is_origin() {
            // What a root module's own program needs too has an error of its own.
            let failed: HashSet<_> = selection.failures.iter().map(Item::name).collect();
            optional_failures.retain(|item| !failed.contains(&item.name()));
            warn_of_left_out(&self.context.events, &optional_failures);
        } else {
            optional_failures.retain(|item| !item.error.as_ref().is_some_and(is_absence));
            selection.failures.append(&mut optional_failures);
            let optional = selection.versions.iter().filter(|it| it.is_optional);
            let work = optional.map(async |it| (!is_in_source(self.acquirer, &it.task).await).then(|| it.id()));
            let absent: HashSet<_> = self.context.scheduler.run(work).await.into_iter().flatten().collect();
            selection.versions.retain(|it| !it.is_optional || !absent.contains(&it.id()));
        }
        set.stored.sort();
        set.stored.dedup();
        let stored = set.stored.iter().filter(|(address, _)| self.context.config.in_shard(address));
        let work = stored.map(async |stored| (stored, self.chooser.check_fixed(&stored.0, &stored.1).await));
        let mut outcomes = self.context.scheduler.run(work).await;
        outcomes.sort_by_key(|(stored, _)| *stored);
        for ((address, version), outcome) in outcomes {
            match outcome {
                Ok(()) => selection.versions.push(Selected::new(self.acquirer, address, version)),
                Err(error) => selection.failures.push(Item::failure(address.clone(), Some(version.clone()), error)),
            }
        }
        Ok(selection)
    }

    /// Adds a need for each denied version that a range gets if tofu reads the source itself.
    pub(crate) async fn add_denied_matches(&self, set: &mut Resolution) {
        for needs in set.roots.iter_mut().map(|root| &mut root.needs).chain([&mut set.tofu]) {
            let mut denied = Vec::new();
            for need in needs.iter().filter(|need| matches!(need.choice, Choice::Open) && need.fixed.is_none()) {
                denied
                    .extend(self.chooser.denied_newest(need).await.map(|it| Need { fixed: Some(it), ..need.clone() }));
            }
            needs.extend(denied);
        }
    }

    /// All that the source has of a provider or a registry module.
    pub(crate) async fn listed(&self, address: &Address) -> Result<Vec<Version>, Error> {
        Ok(self.chooser.list(address).await?.valid)
    }

    /// The version that an open need gets.
    pub(crate) async fn newest(&self, need: &Need) -> Result<Chosen, Error> {
        self.chooser.choose(need, Latest::Newest(1)).await
    }

    /// Fails if the settings refuse the version, or its `commit`.
    pub(crate) async fn admit(&self, address: &Address, version: &Version, commit: Option<&str>) -> Result<(), Error> {
        self.context.config.settings.admission.check(address, version, commit)?;
        self.chooser.admit(address, version).await
    }

    /// The newest version of tofu itself that the source has in any of `ranges`.
    pub(crate) async fn tofu_version(&self, ranges: &[Constraints]) -> Result<Chosen, Error> {
        self.chooser.newest_tofu(ranges).await
    }
}
