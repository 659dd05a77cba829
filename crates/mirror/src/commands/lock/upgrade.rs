//! `upgrade`: locks the newest versions of some providers or modules, and reports by version instead of by root module.

use std::collections::BTreeMap;

use model::Name;

use super::command::lock;
use super::options::LockOptions;
use crate::acquire::Upgrades;
use crate::commands::asking::Ask;
use crate::context::Context;
use crate::error::Error;
use crate::report::{Item, Report, Status};

/// Without `names`, everything moves.
pub async fn upgrade(
    context: &Context,
    ask: Ask<'_>,
    names: Vec<Name>,
    accepted_keys: Vec<String>,
) -> Result<Report, Error> {
    let upgrades = if names.is_empty() { Upgrades::All } else { Upgrades::Named(names) };
    let options = LockOptions { upgrades, accepted_keys, keeps_hashes: true, ..LockOptions::default() };
    let (mut items, mut by_version) = (Vec::new(), BTreeMap::new());
    for item in lock(context, ask, &options).await?.items {
        let is_asked_for = item.address.as_ref().is_some_and(|address| options.upgrades.cover(address));
        match &item.root {
            _ if item.status == Status::Unchanged && !is_asked_for => {}
            Some(root) if item.address.is_some() => {
                let key =
                    (item.name(), item.previous.clone(), item.status, item.error.as_ref().map(ToString::to_string));
                let stays = item.status == Status::Updated && item.previous.is_none();
                let notes = Vec::from_iter(stays.then(|| "the version stays; only its lock entry changes".to_owned()));
                let new = || Item { root: None, calls: Vec::new(), notes, ..item.clone() };
                let merged = by_version.entry(key).or_insert_with(new);
                merged.used_by.extend((item.status != Status::Unchanged).then(|| root.clone()));
            }
            _ => items.push(Item { file: None, ..item }),
        }
    }
    Ok(Report::new(items.into_iter().chain(by_version.into_values()).collect()))
}
