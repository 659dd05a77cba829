//! Turns a set, or the dependencies of root modules, into exact versions.

use std::collections::BTreeMap;
use std::sync::Arc;

use model::{Address, Constraints, Latest, Modules, Version};

use super::calls::CallFollower;
use super::dependency::Dependency;
use super::estate::Estate;
use super::gaps::report_gaps;
use super::oci_sources::OciSources;
use super::root::Root;
use super::roots::roots;
use super::set::{Exact, Request, Roots, Set, failure};
use super::versions::{Choice, Chooser, Chosen};
use crate::acquire::{Acquirer, Candidate, Task};
use crate::context::Context;
use crate::error::Error;
use crate::report::{Item, Status};
use crate::sources::Source;

/// The SET arguments, as far as they can be read without the network.
pub(crate) enum Input {
    Set(Set),
    /// Roots whose module calls still have to be followed.
    Roots(Estate),
}

pub(crate) struct Selection {
    /// Sorted by address, then version.
    pub(crate) versions: Vec<Selected>,
    pub(crate) failures: Vec<Item>,
}

pub(crate) struct Selected {
    pub(crate) task: Task,
    /// Set if the version had to be located during resolution.
    pub(crate) located: Option<Arc<Candidate>>,
    /// About the newer versions that the settings refuse.
    pub(crate) warnings: Vec<String>,
    /// Those that install this version.
    pub(crate) roots: Roots,
}

pub(crate) struct Resolver<'a> {
    context: &'a Context,
    acquirer: &'a Acquirer<'a>,
    chooser: Chooser<'a>,
}

impl Selected {
    pub(crate) fn item(&self, status: Status) -> Item {
        self.task.item(status).with_warnings(self.warnings.clone())
    }

    pub(crate) fn failure(&self, error: Error) -> Item {
        failure(self.task.address(), Some(self.task.version.clone()), error, self.roots.clone())
            .with_warnings(self.warnings.clone())
    }
}

impl Input {
    /// Without SET arguments, the set is all that a local `source` contains, or else the current folder.
    pub(crate) async fn read(context: &Context, source: &Source) -> Result<Self, Error> {
        let config = &context.config;
        if config.options.sets.is_empty()
            && let Some(contents) = source.contents().await?
        {
            return Ok(Self::Set(Set::of_versions(contents)));
        }
        let estate = roots(context, &config.set_paths())?;
        if config.follows_modules() && estate.roots.iter().any(|root| !root.calls.is_empty()) {
            return Ok(Self::Roots(estate));
        }
        if let Some(first) = estate.roots.iter().filter(|root| root.lock.is_none()).find_map(Root::first_remote_call) {
            let has_git = estate.roots.iter().any(|root| root.git_calls().next().is_some());
            context.events.warn(&format!(
                "module calls such as the one at {} are not followed, so providers that only those modules require \
                 are left out; pass `--modules{}`, or add a lock file",
                first.call.place,
                if has_git { "=all" } else { "" }
            ));
        }
        set_of(context, &estate).map(Self::Set)
    }
}

impl<'a> Resolver<'a> {
    pub(crate) fn new(context: &'a Context, acquirer: &'a Acquirer<'a>) -> Self {
        Self { context, acquirer, chooser: Chooser::new(acquirer) }
    }

    /// Adds to each root the requirements of all the modules that it calls, at any depth.
    pub(crate) async fn follow_calls(&self, mut estate: Estate, follows_git: bool) -> Estate {
        let (context, roots) = (self.context, std::mem::take(&mut estate.roots));
        let stores = self.acquirer.destination.into_iter().chain(self.acquirer.source.store());
        let oci_sources = OciSources::new(&context.config, stores, &roots);
        let oci_sources = oci_sources.assuming_public_registry(!self.acquirer.source.is_origin());
        // The URL that is tried first must not depend on which root is read first.
        roots.iter().flat_map(Root::git_calls).for_each(|source| context.network.git_urls.add(source));
        let follower = &CallFollower::new(context, self.acquirer, &self.chooser, oci_sources, follows_git);
        let work = roots.into_iter().enumerate().map(async |(number, root)| (number, follower.follow(root).await));
        let mut followed = context.scheduler.run(work).await;
        followed.sort_by_key(|(number, _)| *number);
        followed.into_iter().flat_map(|(_, roots)| roots).for_each(|root| estate.add(root, Vec::new));
        estate
    }

    pub(crate) async fn set(&self, input: Input) -> Result<Set, Error> {
        match input {
            Input::Set(set) => Ok(set),
            Input::Roots(estate) => {
                set_of(self.context, &self.follow_calls(estate, self.context.config.modules() == Modules::All).await)
            }
        }
    }

    /// Chooses the versions of this shard's addresses.
    pub(crate) async fn select(&self, set: Set) -> Result<Selection, Error> {
        set.check_not_empty()?;
        let requests = set.requests.into_iter().filter(|(address, _)| self.context.config.in_shard(address));
        let work = requests.map(async |(address, request)| (self.select_versions(&address, request).await, address));
        let mut parts = self.context.scheduler.run(work).await;
        parts.sort_by(|(_, a), (_, b)| a.cmp(b));
        let mut selection = Selection { versions: Vec::new(), failures: set.failures };
        for (part, _) in parts {
            selection.versions.extend(part.versions);
            selection.failures.extend(part.failures);
        }
        Ok(selection)
    }

    async fn select_versions(&self, address: &Address, Request { exact, ranges }: Request) -> Selection {
        let count = match address {
            Address::Provider(address) => self.context.config.settings.policy(address).latest,
            Address::Module(_) | Address::Git(_) => Latest::default(),
            Address::Tofu => self.context.config.settings.tofu_policy().latest,
        };
        let (mut chosen, mut failures) = (BTreeMap::new(), Vec::new());
        for (version, exact) in exact {
            let outcome = match exact.located {
                Some(_) => Ok(()),
                None => self.chooser.choose(address, Choice::Exactly(&version)).await.map(drop),
            };
            match outcome {
                Ok(()) => drop(chosen.insert(version, exact)),
                Err(error) => failures.push(failure(address.clone(), Some(version), error, exact.roots)),
            }
        }
        let mut errors: BTreeMap<_, (Error, Roots)> = BTreeMap::new();
        for (range, (place, roots)) in ranges {
            match self.chooser.choose(address, Choice::Newest { range: &range, place: &place, count }).await {
                Ok(Chosen { version: versions, warnings }) => {
                    // A root module installs only the newest.
                    let newest: &mut Exact = chosen.entry(versions[0].clone()).or_default();
                    newest.roots.extend(roots);
                    newest.warnings.extend(warnings);
                    for version in versions {
                        chosen.entry(version).or_default();
                    }
                }
                // If the versions cannot be listed, every range fails in the same way.
                Err(error) => errors.entry(error.to_string()).or_insert((error, Roots::new())).1.extend(roots),
            }
        }
        failures.extend(errors.into_values().map(|(error, roots)| failure(address.clone(), None, error, roots)));
        let selected = |(version, Exact { lock_entries, located, warnings, roots })| {
            let task = Task { lock_entries, ..self.acquirer.task(address, &version) };
            Selected { task, located, warnings: warnings.into_iter().collect(), roots }
        };
        Selection { versions: chosen.into_iter().map(selected).collect(), failures }
    }

    /// The newest version of tofu itself that the source has in any of `ranges`.
    pub(crate) async fn tofu_version(&self, ranges: &[Constraints]) -> Result<Chosen<Version>, Error> {
        self.chooser.newest_tofu(ranges).await
    }

    /// The version that tofu would install from the source: the `fixed` one, or else the newest that matches.
    pub(crate) async fn version_for(
        &self,
        dependency: &Dependency,
        fixed: Option<Version>,
    ) -> Result<Chosen<Version>, Error> {
        let Dependency { address, constraints, place, .. } = dependency;
        let chosen = self.chooser.choose_one(&address.clone().into(), fixed.as_ref(), constraints, place).await;
        chosen.map_err(|error| error.with_remedy(dependency.remedy(None)))
    }
}

fn set_of(context: &Context, estate: &Estate) -> Result<Set, Error> {
    let mut set = Set::of_estate(estate, context)?.with_tofu(&context.config);
    set.failures.extend(report_gaps(context, &estate.roots, false));
    for (label, place) in context.config.settings.unused_blocks(set.providers()) {
        context.events.warn(&format!("{place}: the set has no provider `{label}`, so this block has no effect"));
    }
    Ok(set)
}
