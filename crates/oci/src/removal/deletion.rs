//! Executes a plan to delete from one repository.
//!
//! A registry has no transactions. Another process may write a tag again while its children are being deleted, so each
//! child is kept in memory until it is certain that no tag needs it.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use futures::future::{join_all, try_join_all};

use super::plan::{Delete, Plan, Removal};
use super::record;
use crate::{Digest, Error, Manifest, Target, push_empty_config};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Deleted,
    /// Another process has written the tag in the meantime, so it is there with all that it refers to.
    Rewritten,
}

pub struct Deletion<'a> {
    target: &'a dyn Target,
    plan: &'a Plan,
    /// The untagged manifests that were deleted.
    deleted: HashMap<Digest, Manifest>,
    /// Whether a tag is gone and some of its manifests may not be, so that a later run needs the record.
    is_unfinished: bool,
}

impl<'a> Deletion<'a> {
    /// Returns an outcome for each removal of the plan. `record_type` is an artifact type that the store accepts.
    pub async fn run(target: &'a dyn Target, plan: &'a Plan, record_type: &str) -> Vec<Result<Outcome, Error>> {
        let deletion = Self { target, plan, deleted: HashMap::new(), is_unfinished: false };
        if target.settling_time().is_some() {
            return deletion.in_registry(record_type).await;
        }
        // A layout only deletes tags, each in one step, and writes its index once for all that are waiting.
        let remove = async |removal: &Removal| deletion.delete_all(&removal.deletes).await.map(|()| Outcome::Deleted);
        join_all(plan.removals.iter().map(remove)).await
    }

    async fn in_registry(mut self, record_type: &str) -> Vec<Result<Outcome, Error>> {
        let (plan, name) = (self.plan, self.target.name());
        let record = self.write_record(record_type).await.unwrap_or_else(|error| {
            tracing::warn!("if this run is interrupted, it may leave untagged manifests in `{name}`: {error}");
            None
        });
        let mut outcomes = Vec::new();
        for removal in &plan.removals {
            outcomes.push(self.remove(removal).await);
        }
        let rewritten = self.restore().await;
        for (outcome, removal) in outcomes.iter_mut().zip(&plan.removals).filter(|(outcome, _)| outcome.is_ok()) {
            match &rewritten {
                Ok(tags) if tags.contains(&removal.tag) => *outcome = Ok(Outcome::Rewritten),
                Err(error) if !removal.deletes.is_empty() => *outcome = Err(error.clone()),
                _ => {}
            }
        }
        for record in plan.records.iter().chain(&record).filter(|_| !self.is_unfinished) {
            if let Err(error) = self.delete(record).await {
                tracing::warn!("the next `prune` will try again to {record}: {error}");
            }
        }
        outcomes
    }

    /// `None` if no record is needed, or if it could not be deleted afterwards.
    async fn write_record(&self, artifact_type: &str) -> Result<Option<Delete>, Error> {
        let digests = |removal: &Removal| removal.deletes.iter().map(|delete| delete.digest).collect();
        let needed = self.plan.removals.iter().filter(|removal| !removal.is_resumed && removal.deletes.len() > 1);
        let listed: record::Listed = needed.map(|removal| (removal.tag.clone(), digests(removal))).collect();
        if listed.is_empty() {
            return Ok(None);
        }
        let (tag, manifest) = record::encode(artifact_type, &listed)?;
        // Deleting what is absent shows whether the registry deletes at all. If not, the real deletions will say so.
        if self.target.delete(None, Digest::of(tag.as_bytes())).await.is_err() {
            return Ok(None);
        }
        push_empty_config(self.target).await?;
        self.target.tag(&tag, &manifest, None).await?;
        Ok(Some(Delete { tag: Some(tag), digest: manifest.digest() }))
    }

    async fn remove(&mut self, removal: &Removal) -> Result<Outcome, Error> {
        let Some((first, rest)) = removal.deletes.split_first() else { return Ok(Outcome::Deleted) };
        let outcome = match self.delete(first).await {
            Err(refusal @ Error::Refused(_)) if !removal.is_resumed => return Err(refusal),
            Err(error) => Err(error),
            Ok(()) => self.remove_rest(&removal.tag, rest).await,
        };
        self.is_unfinished |= outcome.is_err();
        outcome
    }

    async fn remove_rest(&mut self, tag: &str, rest: &[Delete]) -> Result<Outcome, Error> {
        let untagged = rest.iter().filter(|delete| delete.tag.is_none());
        let manifests = try_join_all(untagged.map(|delete| self.target.manifest(delete.digest))).await?;
        if self.target.resolve(tag).await?.is_some() {
            return Ok(Outcome::Rewritten);
        }
        self.deleted.extend(manifests.into_iter().flatten().map(|manifest| (manifest.digest(), manifest)));
        for delete in rest {
            self.delete(delete).await?;
        }
        Ok(Outcome::Deleted)
    }

    /// Puts back each deleted manifest that a tag refers to after all. Returns the tags that are new.
    async fn restore(&self) -> Result<HashSet<String>, Error> {
        if self.deleted.is_empty() {
            return Ok(HashSet::new());
        }
        tokio::time::sleep(self.target.settling_time().unwrap_or(Duration::ZERO)).await;
        let mut new = HashSet::new();
        for tag in self.target.tags().await?.into_iter().filter(|tag| !self.plan.remaining.contains(tag)) {
            let Some(manifest) = self.target.tagged(&tag).await? else { continue };
            for child in manifest.digests().skip(1).filter_map(|digest| self.deleted.get(&digest)) {
                self.target.push_manifest(child).await?;
            }
            new.insert(tag);
        }
        Ok(new)
    }

    async fn delete_all(&self, deletes: &[Delete]) -> Result<(), Error> {
        try_join_all(deletes.iter().map(|delete| self.delete(delete))).await.map(drop)
    }

    async fn delete(&self, delete: &Delete) -> Result<(), Error> {
        self.target.delete(delete.tag.as_deref(), delete.digest).await
    }
}
