//! `prune`: the only command that deletes. It first reads all that it needs, and deletes nothing if any of that fails.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;

use futures::stream::{self, StreamExt, TryStreamExt};
use model::{Address, Latest, StoreLocation, Version};
use oci::{Access, Digest, Layout, Manifest};

use super::pipeline;
use crate::acquire::Acquirer;
use crate::artifact::check_identity;
use crate::context::Context;
use crate::error::{Error, Missing, Usage};
use crate::event::{Event, Events};
use crate::logins::Side;
use crate::report::{Item, Report, Status};
use crate::resolve::{Input, Resolver, Selection, roots};
use crate::sources::{Source, Store};

/// How many manifests of one repository are read at a time.
const CONCURRENT_READS: usize = 8;

/// Deletes one manifest, with its tag if it has one.
struct Delete {
    tag: Option<String>,
    digest: Digest,
}

/// The versions of one repository that the set does not select, each with the actions that would delete it.
type RepositoryPlan = Vec<(Item, Vec<Delete>)>;

/// Also keeps the newest `keep` versions of each address. Without `delete`, it only reports.
pub async fn prune(context: &Context, from: &StoreLocation, keep: usize, delete: bool) -> Result<Report, Error> {
    let Context { scheduler, events, config, .. } = context;
    let source = Source::open(context, Some(from), Side::OnlyRegistry)?;
    let Source::Store(store @ (Store::Registry(_) | Store::Layout(_))) = &source else {
        return Err(Usage::NotPrunable.into());
    };
    let Selection { versions, mut failures } = select(context, &source, store, delete).await?;
    let mut selected: BTreeMap<Address, BTreeSet<Version>> = BTreeMap::new();
    for task in versions.into_iter().map(|selected| selected.task) {
        selected.entry(task.address()).or_default().insert(task.version);
    }
    let mode = config.options.mode;
    let writable = delete.then(|| Store::open_destination(context, from, mode.access(Access::Delete))).transpose()?;
    let mut plans = Vec::new();
    for plan in
        scheduler.run(selected.iter().map(|(address, versions)| plan(store, address, versions, keep, delete))).await
    {
        plan.map_or_else(|failure| failures.push(*failure), |plan| plans.push(plan));
    }
    if !failures.is_empty() {
        scheduler.announce(&failures);
        events.warn("nothing was deleted, because of the errors above");
        return Ok(Report::new(failures));
    }
    events.emit(Event::Total(plans.iter().map(Vec::len).sum()));
    let work = plans.into_iter().map(async |plan| {
        let mut items = Vec::new();
        for (item, actions) in plan {
            let deleted = match writable.as_ref().filter(|_| !actions.is_empty()) {
                Some(store) => {
                    mode.perform(events, &item.name(), &actions, execute(store, &item.address, &actions)).await
                }
                None => None,
            };
            items.push(match deleted {
                Some(Ok(())) => item.with_status(Status::Deleted),
                Some(Err(error)) => item.with_error(error),
                None => item,
            });
        }
        scheduler.announce(&items);
        items
    });
    let mut report = Report::new(scheduler.run(work).await.concat());
    if let Some(Store::Layout(layout)) = writable {
        let actions = ["delete the blobs that no tag refers to"];
        report.freed = mode.perform(events, &from.to_string(), &actions, sweep(layout, events)).await.flatten();
    }
    Ok(report)
}

async fn select(context: &Context, source: &Source, store: &Store, delete: bool) -> Result<Selection, Error> {
    // A failed checkout leaves an empty folder, which must not be mistaken for root modules that need nothing.
    for path in &context.config.options.sets {
        if roots(context, std::slice::from_ref(path))?.is_empty() {
            return Err(Usage::EmptyPruneInput(path.clone()).into());
        }
    }
    let cache = pipeline::cache(context, Access::Pull);
    let acquirer = Acquirer::new(context, &cache, source, None);
    let resolver = Resolver::new(context, &acquirer);
    let set = resolver.set(Input::read(context, source)?).await?;
    if let Some(root) = set.undecided_root.clone().filter(|_| delete) {
        return Err(Usage::UnknownNeeds { root }.into());
    }
    store.check_names(set.addresses())?;
    resolver.select(set).await
}

async fn plan(
    store: &Store,
    address: &Address,
    selected: &BTreeSet<Version>,
    keep: usize,
    delete: bool,
) -> Result<RepositoryPlan, Box<Item>> {
    let failed = |version: Option<&Version>, error| Box::new(Item::failure(address.clone(), version.cloned(), error));
    let repository = &*store.repository(address).map_err(|error| failed(None, error))?;
    let tagged = read_tags(repository).await.map_err(|error| failed(None, error))?;
    let versions: BTreeSet<Version> = tagged.keys().filter_map(|tag| Version::from_tag(tag)).collect();
    if let Some(absent) = selected.difference(&versions).next() {
        return Err(failed(Some(absent), Missing::BeforePrune { repository: repository.name().to_owned() }.into()));
    }
    let newest = Latest::Newest(keep).select(&versions);
    let unselected = versions.difference(selected).filter(|version| !newest.contains(version));
    let with_signatures =
        |version: &Version| digests_of(&tagged[&version.tag()]).flat_map(oci::signature_tags).chain([version.tag()]);
    let tags_to_delete: HashSet<String> = unselected.flat_map(with_signatures).collect();
    let remaining = tagged.iter().filter(|(tag, _)| !tags_to_delete.contains(*tag));
    let in_use: HashSet<Digest> = remaining.flat_map(|(_, manifest)| digests_of(manifest)).collect();
    let mut plan = Vec::new();
    for version in versions.difference(selected) {
        let (reference, manifest) = (format!("{}:{}", repository.name(), version.tag()), &tagged[&version.tag()]);
        check_identity(manifest, &reference, address, None).map_err(|error| failed(Some(version), error))?;
        let item = Item::new(address.clone(), Some(version.clone()), Status::Kept);
        let item = Item { reference: Some(reference), digest: Some(manifest.digest()), ..item };
        plan.push(if newest.contains(version) {
            (item, Vec::new())
        } else if in_use.contains(&manifest.digest()) {
            // A registry deletes by digest, which would remove the other tag too.
            (item.with_warnings(["it is kept, because another tag uses its digest".to_owned()]), Vec::new())
        } else if delete {
            let actions = deletions(repository, version, &tagged, &in_use).await;
            (item.with_status(Status::Unselected), actions.map_err(|error| failed(Some(version), error))?)
        } else {
            (item.with_status(Status::Unselected), Vec::new())
        });
    }
    Ok(plan)
}

async fn read_tags(repository: &dyn oci::ReadOnlyTarget) -> Result<BTreeMap<String, Manifest>, Error> {
    let read = async |tag: String| Ok::<_, Error>(repository.tagged(&tag).await?.map(|manifest| (tag, manifest)));
    let tagged: Vec<_> =
        stream::iter(repository.tags().await?).map(read).buffer_unordered(CONCURRENT_READS).try_collect().await?;
    Ok(tagged.into_iter().flatten().collect())
}

/// Each tag is deleted before its children, so that no tag is ever broken.
async fn deletions(
    repository: &dyn oci::ReadOnlyTarget,
    version: &Version,
    tagged: &BTreeMap<String, Manifest>,
    in_use: &HashSet<Digest>,
) -> Result<Vec<Delete>, Error> {
    let (mut tags, mut untagged) = (vec![version.tag()], Vec::new());
    // `cosign sign --recursive` signs the children too.
    for subject in digests_of(&tagged[&version.tag()]).filter(|digest| !in_use.contains(digest)) {
        tags.extend(oci::signature_tags(subject));
        untagged.extend(repository.referrers(subject).await?.into_iter().flatten().map(|referrer| referrer.digest));
    }
    let mut actions = Vec::new();
    for tag in tags {
        if let Some(manifest) = tagged.get(&tag).filter(|manifest| !in_use.contains(&manifest.digest())) {
            actions.push(Delete { tag: Some(tag), digest: manifest.digest() });
            untagged.extend(digests_of(manifest).skip(1));
        }
    }
    actions.extend(untagged.into_iter().filter(|it| !in_use.contains(it)).map(|digest| Delete { tag: None, digest }));
    Ok(actions)
}

fn digests_of(manifest: &Manifest) -> impl Iterator<Item = Digest> {
    [manifest.digest()].into_iter().chain(manifest.document().children().iter().map(|child| child.digest))
}

async fn execute(store: &Store, address: &Address, actions: &[Delete]) -> Result<(), Error> {
    let repository = store.writable_repository(address)?;
    for Delete { tag, digest } in actions {
        repository.delete(tag.as_deref(), *digest).await?;
    }
    Ok(())
}

/// A failure is only a warning, because the tags are already deleted and the user needs the report.
async fn sweep(layout: Layout, events: &Events) -> Option<oci::Freed> {
    match oci::blocking(move || layout.sweep()).await {
        Ok(Some(freed)) => return Some(freed),
        Ok(None) => events.warn("another process is writing to the layout, so no blobs were freed; prune again later"),
        Err(error) => {
            events.warn(&format!(
                "no blobs were freed: {error}; repair the layout with `tofumirror build`, then prune again"
            ));
        }
    }
    None
}

impl fmt::Display for Delete {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.tag {
            Some(tag) => write!(f, "delete the tag `{tag}`"),
            None => write!(f, "delete the untagged manifest {}", &self.digest.hex()[..12]),
        }
    }
}
