//! Plans the lock files, and replaces each that is complete.

use std::sync::Arc;

use super::options::LockOptions;
use super::plan::{Plan, is_partial};
use crate::commands::asking::{Ask, Asked};
use crate::context::Context;
use crate::error::{Error, Missing, Usage};
use crate::project_lock::Lock;
use crate::report::{Item, Report, Status};
use crate::resolve::{Purpose, Resolution};
use crate::warning::{Advice, Warning};

pub async fn lock(context: &Context, ask: Ask<'_>, options: &LockOptions) -> Result<Report, Error> {
    let Context { config, scheduler, .. } = context;
    let read = || Resolution::read(context, &config.set_paths, Purpose::Lock { migrate: options.migrate });
    let (set, old) = (read()?, old_lock(context, options.check));
    let asked = &Asked::open(context, ask, &set).await?;
    // A new file must cover the whole project, or it would keep the other root modules from installing their modules.
    let is_wide = config.lock.is_none() && is_partial(config);
    let mut plan = Box::pin(Plan::new(context, asked, set, old.as_ref(), options, is_wide)).await?;
    if plan.affects_others && !is_wide && is_partial(config) {
        plan = Box::pin(Plan::new(context, asked, read()?, old.as_ref(), options, true)).await?;
    }
    let Plan { roots, project, failures: mut items, broken_by_move, has_other_roots, .. } = plan;

    let outdated = options.check.then(|| Error::from(Missing::OutdatedLock));
    let mut unmoved = broken_by_move.map(|root| Error::from(Missing::UnmovedModule(root)));
    if let Some(project) = project {
        let unwritten = match outdated.clone().or(unmoved.clone()) {
            Some(reason) => Some((Status::Outdated, reason)),
            None => project.write(context).await.err().map(|error| (Status::Failed, error)),
        };
        unmoved = unwritten.clone().map(|(_, error)| error);
        let unused = options.check.then(|| (Status::Outdated, Missing::UnusedBlock.into()));
        let (removed, others) = project.items.into_iter().partition(|item| item.status == Status::Removed);
        items.extend(with_outcome(removed, unused.as_ref().or(unwritten.as_ref())));
        items.extend(with_outcome(others, unwritten.as_ref()));
    }
    let work = roots.into_iter().map(async |file| {
        let has_failure = file.items.iter().any(|item| item.status.is_failure());
        let reason = outdated.clone().or(has_failure.then(|| Missing::UnwrittenLock.into()));
        let unwritten = match reason.or(unmoved.clone().filter(|_| file.has_moved_module)) {
            Some(reason) => Some((Status::Outdated, reason)),
            None => file.write(context).await.err().map(|error| (Status::Failed, error)),
        };
        with_outcome(file.items, unwritten.as_ref())
    });
    items.extend(scheduler.run(work).await.concat());
    if items.is_empty() && !has_other_roots {
        return Err(Usage::NoRootModules.into());
    }
    // What an origin lacks cannot be published.
    for item in items.iter_mut().filter(|_| asked.source.is_origin()) {
        item.error = item.error.take().map(Error::without_remedy);
    }
    let report = Report::new(items);
    scheduler.announce(&report.items);
    Ok(report)
}

/// What `tofumirror.lock` has so far. `None` if the run leaves that file alone.
fn old_lock(Context { config, events, .. }: &Context, is_check: bool) -> Option<Arc<Lock>> {
    let file = config.lock_file.as_ref()?;
    if config.lock.is_none() && is_check {
        let text = format!("there is no `{}`, so modules and signing keys are not locked", file.display());
        events.warn(Warning::new(text, Advice::LockProject));
        return None;
    }
    Some(config.lock.clone().unwrap_or_else(|| Arc::new(Lock::empty(file))))
}

/// If a file is not written, each of its changes fails.
fn with_outcome(items: Vec<Item>, unwritten: Option<&(Status, Error)>) -> Vec<Item> {
    let complete = |item: Item| match unwritten {
        Some((status, error)) if item.is_change() => item.with_error(error.clone()).with_status(*status),
        _ => item,
    };
    items.into_iter().map(complete).collect()
}
