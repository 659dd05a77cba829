//! `why`: the calls that lead from each root module to a provider or a module.

use std::collections::{BTreeSet, HashMap};

use estate::{CallPath, Reason};
use model::{Address, Name, Place, StoreLocation};

use super::names::check_name;
use super::reading::read_through;
use crate::context::Context;
use crate::error::Error;
use crate::report::{Item, Report, Status, Step};
use crate::resolve::{Need, ResolvedRoot, modules_by_call};

pub async fn why(context: &Context, mirror: Option<&StoreLocation>, name: &Name) -> Result<Report, Error> {
    let set = read_through(context, mirror).await?;
    let mut items = set.failures();
    context.scheduler.announce(&items);
    let needed: BTreeSet<_> = set.roots.iter().flat_map(all_needs).map(|need| &need.address).collect();
    check_name(&context.config, name, &needed)?;
    let named: BTreeSet<_> = needed.into_iter().filter(|address| name.matches(address)).collect();
    let mut conflicts = Vec::new();
    for root in &set.roots {
        let first = items.len();
        for need in all_needs(root).filter(|need| named.contains(&need.address)) {
            let (item, ways) = (root.item(need, Status::Needed), ways(root, need));
            match items[first..].iter_mut().find(|it| it.name() == item.name()) {
                Some(same) => {
                    same.ways.extend(ways);
                    same.calls.extend(item.calls);
                }
                None => items.push(Item { ways, ..item }),
            }
        }
        conflicts.extend(root.lock_conflicts());
    }
    context.scheduler.announce(&conflicts);
    Ok(Report { is_by_root: true, ..Report::new([items, conflicts].concat()) })
}

fn all_needs(root: &ResolvedRoot) -> impl Iterator<Item = &Need> {
    root.needs.iter().chain(&root.unused)
}

/// One for each module that requires a provider, and one for a module.
fn ways(root: &ResolvedRoot, need: &Need) -> Vec<Vec<Step>> {
    let by_call = modules_by_call(root);
    let last = |subject: &str, place: &Place, constraint: String| Step {
        subject: subject.to_owned(),
        place: place.clone(),
        address: Some(need.address.clone()),
        version: need.version().cloned(),
        constraint,
    };
    let Address::Provider(provider) = &need.address else {
        let way = |path: &CallPath| {
            let mut steps = steps(path, &by_call);
            // A submodule has the call of the module that it is in.
            let is_own = steps.last().is_some_and(|it| {
                it.address.as_ref() == Some(&need.address) && it.constraint == need.range.to_string()
            });
            steps.extend((!is_own).then(|| last("git submodule", &need.place, need.range.to_string())));
            steps
        };
        return need.calls.iter().map(way).collect();
    };
    match need.reason {
        Reason::State => vec![vec![last("the state", &need.place, String::new())]],
        Reason::LockFile if root.root.is_incomplete() => {
            vec![vec![last("the lock file, and perhaps a module that was not read", &need.place, String::new())]]
        }
        Reason::LockFile => vec![vec![last("only the lock file", &need.place, String::new())]],
        Reason::Configuration => {
            let way = |(constraints, place, path): (model::Constraints, _, _)| {
                [steps(path, &by_call), vec![last("provider", place, constraints.to_string())]].concat()
            };
            root.root.requirements_of(provider).map(way).collect()
        }
    }
}

/// A call of a local module has no address.
fn steps(path: &CallPath, by_call: &HashMap<usize, &Need>) -> Vec<Step> {
    let mut modules: Vec<_> = path.call_ids().map(|call| by_call.get(&call)).collect();
    modules.reverse();
    let step = |((subject, place), module): ((&str, &Place), Option<&&Need>)| Step {
        subject: subject.to_owned(),
        place: place.clone(),
        address: module.map(|need| need.address.clone()),
        version: module.and_then(|need| need.version().cloned()),
        constraint: module.map(|need| need.range.to_string()).unwrap_or_default(),
    };
    path.calls().into_iter().zip(modules).map(step).collect()
}
