//! What root modules need. Reading one makes no request; a [`Resolver`](super::Resolver) then chooses the versions.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use estate::{Call, Reason, Root};
use model::{Address, Modules, ProviderAddress, Version};

use super::need::Need;
use super::oci_sources::OciSources;
use super::purpose::Purpose;
use super::range::Range;
use super::root::ResolvedRoot;
use super::search_warnings;
use crate::config::Config;
use crate::context::Context;
use crate::error::{Error, Gap, Usage};
use crate::event::Finding;
use crate::project::is_downloaded;
use crate::report::Item;
use crate::sources::Source;

pub struct Resolution {
    pub(super) purpose: Purpose,
    /// Whether module calls are followed.
    pub modules: Modules,
    /// Each root module is here once for each of its programs, and may be here as a counterpart too.
    pub roots: Vec<ResolvedRoot>,
    pub unreadable: Vec<Root>,
    /// The symbolic links that lead nowhere, and may be meant for a lock file or a folder of root modules.
    pub(crate) broken_links: Vec<PathBuf>,
    /// The folders that were left out as hidden or excluded, in whole or in part.
    pub(crate) unsearched: Vec<PathBuf>,
    /// The lock files of the other projects that some of the root modules are in.
    pub(crate) other_locks: BTreeSet<PathBuf>,
    /// For `exec`: that a root module is in another project, whose policy this run would not apply.
    pub ignored_policy: Option<Error>,
    /// The versions of tofu itself that the settings ask for.
    pub(super) tofu: Vec<Need>,
    /// What a store contains, where that stands in for root modules.
    pub(crate) stored: Vec<(Address, Version)>,
    /// What could not be read or copied of such a store.
    pub(super) unlisted: Vec<Item>,
}

impl Resolution {
    pub(crate) fn empty(config: &Config, purpose: Purpose) -> Self {
        let (roots, unreadable, broken_links, other_locks, ignored_policy, tofu, stored, unlisted) = Default::default();
        Self {
            purpose,
            modules: purpose.modules(config),
            roots,
            unreadable,
            broken_links,
            unsearched: Vec::new(),
            other_locks,
            ignored_policy,
            tofu,
            stored,
            unlisted,
        }
    }

    /// Reads the root modules of `paths`. It fails if there are some, and none can be read.
    pub fn read(context: &Context, paths: &[PathBuf], purpose: Purpose) -> Result<Self, Error> {
        let user = context.network.user.clone();
        Self::read_with(
            context,
            paths,
            purpose,
            Arc::new(move |name| user.environment.text_or_empty(name).map(str::to_owned)),
        )
    }

    /// Like [`Resolution::read`], for a program that has other environment `variables` than this run.
    pub(crate) fn read_with(
        context: &Context,
        paths: &[PathBuf],
        purpose: Purpose,
        variables: estate::Variables,
    ) -> Result<Self, Error> {
        let config = &context.config;
        let (mut excluded, mut assignments) = (config.excluded.clone(), config.assignments.clone());
        // The flags are about the set, and say nothing of the other root modules.
        if purpose == Purpose::Project {
            assignments.clear();
            excluded.for_sets = estate::Exclusions::default().for_sets;
        } else if purpose == Purpose::Unsearched {
            excluded = estate::Exclusions::default();
        }
        let options = estate::Options {
            programs: purpose.programs(config),
            excluded,
            direct: config.settings.direct.clone(),
            assignments,
            variables,
        };
        let estate = estate::read(paths, purpose.scope(), &options)?;
        let (mut ignored_policy, other_locks) = (None, search_warnings::other_locks(config, paths, &estate));
        let ignored_lock = other_locks.first().map(|lock| Error::from(Usage::IgnoredLock(lock.clone())));
        match purpose {
            // Reading goes on, since `exec` has to learn its hosts.
            Purpose::Run(_) => ignored_policy = search_warnings::ignored_policy(context, &estate).or(ignored_lock),
            Purpose::Project | Purpose::Unsearched | Purpose::Init { .. } => {}
            Purpose::Prune | Purpose::FindBans => search_warnings::report(context, estate.warnings)?,
            _ => search_warnings::report(context, estate.warnings).and(ignored_lock.map_or(Ok(()), Err))?,
        }
        let mut resolution = Self {
            unreadable: estate.unreadable,
            broken_links: estate.broken_links,
            unsearched: estate.unsearched,
            other_locks,
            ignored_policy,
            ..Self::empty(config, purpose)
        };
        for mut root in estate.roots {
            if resolution.modules != Modules::None {
                root.skip_unfollowable_calls(&config.settings.direct);
            }
            resolution.add(ResolvedRoot::new(config, purpose, root, Vec::new()));
        }
        let tofu = config
            .settings
            .tofu
            .iter()
            .flat_map(|tofu| &tofu.versions)
            .filter(|_| matches!(purpose, Purpose::Mirror | Purpose::Prune));
        resolution.tofu =
            tofu.map(|(range, place)| Need::new(Address::Tofu, Range::Releases(range.clone()), place)).collect();
        if !resolution.roots.is_empty() || purpose == Purpose::Unsearched {
            return Ok(resolution);
        }
        match &resolution.failures()[..] {
            [] => Ok(resolution),
            [Item { error: Some(error), .. }] => Err(error.clone()),
            failures => {
                context.scheduler.announce(failures);
                Err(Usage::NoReadableRoot(failures.len()).into())
            }
        }
    }

    /// The set as it was before any call was followed.
    pub(crate) fn read_again(&self, context: &Context) -> Result<Self, Error> {
        Self::read(context, &context.config.set_paths, self.purpose)
    }

    pub(crate) fn purpose(&self) -> Purpose {
        self.purpose
    }

    /// Without SET arguments, the set is all that a local `source` contains, or else the current folder.
    pub(crate) async fn of_set(context: &Context, source: &Source) -> Result<Self, Error> {
        let config = &context.config;
        if config.sets.is_empty()
            && let Some(stored) = source.contents().await?
        {
            return Ok(Self { stored, ..Self::empty(config, Purpose::Mirror) });
        }
        Self::read(context, &config.set_paths, Purpose::Mirror)
    }

    /// The whole project, unless the set already covers it.
    pub(crate) fn of_project(context: &Context) -> Result<Option<Self>, Error> {
        let project = context.config.project.as_ref().filter(|project| !project.is_within(&context.config.set_paths));
        project.map(|project| Self::read(context, &[project.folder().to_owned()], Purpose::Project)).transpose()
    }

    /// The root modules in the folders that a search has left out, apart from those that were downloaded or have another project.
    pub(crate) fn of_unsearched(context: &Context, mut folders: Vec<PathBuf>) -> Result<Self, Error> {
        folders.retain(|folder| !folder.ends_with(".git") && !is_downloaded(folder));
        let mut found = Self::read(context, &folders, Purpose::Unsearched)?;
        let others: Vec<_> = found.other_locks.iter().filter_map(|lock| lock.parent()).collect();
        found.roots.retain(|it| !others.iter().any(|folder| it.root.path.starts_with(folder)));
        Ok(found)
    }

    /// The root modules as their own programs read them.
    pub fn own_roots(&self) -> impl Iterator<Item = &ResolvedRoot> + Clone {
        self.roots.iter().filter(|it| !it.root.is_counterpart)
    }

    /// The roots of a set as `init` sees them, without reading them again.
    pub(crate) fn for_check(self, config: &Config) -> Self {
        let mut resolution = Self { unreadable: self.unreadable, ..Self::empty(config, Purpose::Check) };
        for resolved in self.roots.into_iter().filter(|it| !it.root.is_counterpart) {
            resolution.add(ResolvedRoot::new(config, Purpose::Check, resolved.root, Vec::new()));
        }
        resolution
    }

    pub(super) fn add(&mut self, root: Result<ResolvedRoot, Box<Root>>) {
        match root {
            Ok(root) => self.roots.push(root),
            Err(root) if root.is_counterpart => {}
            Err(root) => self.unreadable.push(*root),
        }
    }

    /// Adds a need for each `oci://` call whose module its text shows, for a command that follows no call.
    pub(crate) fn identify_oci_calls(&mut self, sources: &OciSources<'_>) {
        for ResolvedRoot { root, needs, .. } in self.roots.iter_mut().filter(|_| self.modules != Modules::None) {
            needs.extend(root.calls.iter().filter_map(|call| sources.need_by_name(call, root.program)));
        }
    }

    /// Every need, with its root module if it has one.
    pub(crate) fn needs_by_root(&self) -> impl Iterator<Item = (Option<&ResolvedRoot>, &Need)> {
        let of_roots = self.roots.iter().flat_map(|root| root.needs.iter().map(move |need| (Some(root), need)));
        of_roots.chain(self.tofu.iter().map(|need| (None, need)))
    }

    pub fn needs(&self) -> impl Iterator<Item = &Need> {
        self.needs_by_root().map(|(_, need)| need)
    }

    /// Those that the mirror is expected to have.
    pub fn addresses(&self) -> BTreeSet<Address> {
        let needed = self.needs().filter(|need| need.is_mirrored()).map(|need| &need.address);
        let all: BTreeSet<_> = needed.chain(self.stored.iter().map(|(address, _)| address)).collect();
        all.into_iter().cloned().collect()
    }

    /// The same without those that only counterparts need.
    pub fn required_addresses(&self) -> BTreeSet<Address> {
        let needs = self.own_roots().flat_map(|root| &root.needs).chain(&self.tofu).filter(|need| need.is_mirrored());
        let all: BTreeSet<_> =
            needs.map(|need| &need.address).chain(self.stored.iter().map(|(address, _)| address)).collect();
        all.into_iter().cloned().collect()
    }

    /// The providers among [`Resolution::addresses`].
    pub fn providers(&self) -> Vec<ProviderAddress> {
        let provider = |address| if let Address::Provider(provider) = address { Some(provider) } else { None };
        self.addresses().into_iter().filter_map(provider).collect()
    }

    /// Takes an address out, for a command that has found a fault with it as a whole.
    pub(crate) fn forget(&mut self, address: &Address) {
        self.roots.iter_mut().for_each(|root| root.needs.retain(|need| need.address != *address));
        self.stored.retain(|(stored, _)| stored != address);
    }

    /// Fails all that needs an address, for a fault with it as a whole.
    pub(crate) fn fail(&mut self, address: &Address, error: &Error) {
        for need in self.roots.iter_mut().flat_map(|root| &mut root.needs) {
            if need.address == *address && need.is_mirrored() {
                *need = need.failed(error.clone());
            }
        }
        let stored = self.stored.extract_if(.., |(stored, _)| stored == address);
        self.unlisted.extend(stored.map(|(address, version)| Item::failure(address, Some(version), error.clone())));
    }

    /// One item for each root module that cannot be read, however many programs it is read for, and each repository.
    pub fn failures(&self) -> Vec<Item> {
        let mut seen = HashSet::new();
        let item = |root: &Root| {
            Some(Item { exclude: root.patterns.clone(), ..Item::of_root(root.name(), root.error.clone()?) })
        };
        let roots = self.unreadable.iter().filter(|root| seen.insert(&root.path)).filter_map(item);
        roots.chain(self.unlisted.iter().cloned()).collect()
    }

    /// Whether a [`Resolver`](super::Resolver) would follow any call.
    pub(crate) fn has_calls_to_follow(&self) -> bool {
        self.modules != Modules::None && self.roots.iter().any(|it| !it.root.calls.is_empty())
    }

    /// Whether it has nothing to mirror and nothing to report as a failure.
    pub(crate) fn is_empty(&self, config: &Config) -> bool {
        let mut gaps = self.roots.iter().flat_map(|root| &root.gaps);
        let has_failing_gap = config.settings.modules == Modules::All && gaps.any(Gap::is_unmirrored);
        !self.needs().any(Need::is_mirrored)
            && self.stored.is_empty()
            && self.failures().is_empty()
            && !self.has_calls_to_follow()
            && !has_failing_gap
    }

    /// A root module whose provider versions may depend on a module that was not read, and why.
    pub(crate) fn undecided_root(&self) -> Option<(String, String)> {
        let undecided = |root: &Root| {
            let remote = || root.first_remote_call().map(not_read);
            Some((root.name(), uncertainty(root).or_else(remote)?))
        };
        self.own_roots().map(|it| &it.root).filter(|root| root.lock.is_none()).find_map(undecided)
    }

    /// Why some root module may need a module that was not read.
    pub(crate) fn uncertainty(&self) -> Option<String> {
        self.own_roots().find_map(|it| uncertainty(&it.root))
    }

    /// Warns of each lock entry for which a set selects a second version.
    pub fn warn_of_stale_locks(&self, context: &Context) {
        let finding = |(root, need): (Option<&ResolvedRoot>, &Need)| {
            let (Need { address, place, range, .. }, locked) = (need, &need.lock_entry()?.version);
            if !need.is_mirrored()
                || need.reason == Reason::LockFile
                || range.allows(locked)
                || root?.root.is_counterpart
            {
                return None;
            }
            let cause = format!(
                "`{address}` is locked at {locked}, which no longer matches the constraints, so both that version \
                 and a matching one are selected"
            );
            Some(Finding { message: format!("{place}: {cause}").into(), cause, place: root?.name() })
        };
        context.events.warn_of(self.needs_by_root().filter_map(finding));
    }
}

fn uncertainty(root: &Root) -> Option<String> {
    let skipped = root.skipped_calls.first().map(|(call, _)| not_read(call));
    let doubt = || root.doubts.first().map(|it| format!("{} at {} cannot be computed", it.subject, it.place));
    skipped.or_else(doubt).or_else(|| root.guesses.first().map(ToString::to_string))
}

fn not_read(call: &Call) -> String {
    format!("{} at {} was not read", call.subject, call.place)
}
