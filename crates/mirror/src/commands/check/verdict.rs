//! What `check --from` and `check --set` judge and report in the same way.

use model::Program;

use crate::context::Context;
use crate::error::{Error, Missing, Usage};
use crate::report::{Item, Report, Status};
use crate::resolve::{Dependency, Need, Root, dependencies_keeping};
use crate::trust::Locked;

/// The item for a dependency that has no problem.
pub(super) fn item(root: &Root, dependency: &Dependency) -> Item {
    let warning = (dependency.program == Program::Tofu && dependency.needs_migration()).then(|| {
        format!(
            "the lock file in `{}` was written by terraform, and tofu would not keep all its versions; \
             run `tofumirror lock --migrate` on this root module",
            root.name()
        )
    });
    root.item(dependency.address.clone(), None, Status::Ok).with_warnings(warning)
}

/// Like [`Item::with_outcome`], with separate statuses for what is missing and for what cannot be decided.
pub(super) fn judge(item: Item, outcome: Result<Vec<String>, Error>) -> Item {
    let status = match &outcome {
        Err(Error::Missing(missing)) if missing.is_uncertain() => Status::Unknown,
        Err(Error::Missing(_)) => Status::Missing,
        _ => return item.with_outcome(outcome),
    };
    item.with_outcome(outcome).with_status(status)
}

/// Fails if the lock entry has no hash of a scheme that `init` needs, whatever the mirror has.
pub(super) fn check_schemes(lock: Locked<'_>, needs_zh: bool) -> Result<(), Error> {
    match (lock.has_zh(), lock.has_h1()) {
        (false, true) if needs_zh => Err(Missing::AnyZhHash { lock: lock.place() }.into()),
        (true, false) => Err(Missing::AnyH1Hash { lock: lock.place() }.into()),
        _ => Ok(()),
    }
}

pub(super) fn report(context: &Context, roots: &[Root], items: Vec<Item>) -> Result<Report, Error> {
    if items.is_empty() {
        return Err(Usage::NoRootModules.into());
    }
    for root in roots.iter().filter(|root| root.lock.is_none() && root.is_incomplete()) {
        context.events.warn(&format!(
            "`{}` has no lock file and calls modules that were not read, so it may need more providers",
            root.name()
        ));
    }
    for root in roots.iter().filter(|root| !root.is_incomplete()) {
        let (Some(reason), Ok(locked)) = (&root.state.unread, dependencies_keeping(root, true)) else { continue };
        for Dependency { address, .. } in locked.iter().filter(|dependency| dependency.need == Need::Unknown) {
            context.events.warn(&format!(
                "`{}` has `{address}` only in its lock file, so that was not checked, but the state {reason} and may \
                 still need it",
                root.name()
            ));
        }
    }
    let mut report = Report::new(items);
    // With `--for both`, a source that has a hostname is checked twice.
    report
        .items
        .dedup_by(|a, b| (&a.address, &a.version, &a.root, a.status) == (&b.address, &b.version, &b.root, b.status));
    context.scheduler.announce(&report.items);
    Ok(report)
}
