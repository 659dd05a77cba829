//! Brings every selected version to the destination.

use futures::future::join;

use super::job::Job;
use super::signers::Signers;
use crate::acquire::{Acquirer, Candidate, Stored, locate};
use crate::context::Context;
use crate::error::Error;
use crate::report::{Item, Report, Status};
use crate::resolve::{Selected, Selection};
use crate::sources::Store;

pub(crate) struct Publisher<'a> {
    context: &'a Context,
    acquirer: &'a Acquirer<'a>,
    destination: &'a Store,
    signers: Signers,
}

impl<'a> Publisher<'a> {
    pub(crate) fn new(context: &'a Context, acquirer: &'a Acquirer<'a>, destination: &'a Store) -> Self {
        Self { context, acquirer, destination, signers: Signers::default() }
    }

    pub(crate) async fn publish(&self, Selection { versions, failures }: Selection) -> Report {
        let work = versions.iter().map(async |selected| {
            let item = selected.task.item(Status::Unchanged);
            self.version(selected, item.clone()).await.unwrap_or_else(|error| item.with_error(error))
        });
        let report = self.context.scheduler.report(failures, work).await;
        Report::new(self.signers.warn_of_changes(report.items, &self.context.events).await)
    }

    /// Once something is known about the version, an error is recorded in the item, so that both are reported.
    async fn version(&self, selected: &Selected, item: Item) -> Result<Item, Error> {
        let (task, events) = (&selected.task, &self.context.events);
        let target = &self.destination.writable_repository(&item.address)?;
        let published = self.acquirer.published(task).await?;
        let look_at_newest =
            async { if published.is_none() { self.signers.look(task, &**target).await } else { Ok(()) } };
        let (candidate, looked) = join(Box::pin(self.candidate(selected, published.as_ref())), look_at_newest).await;
        let candidate = &looked.and(candidate)?;
        let (published, to_registry) = (published.as_ref().map(|it| &it.artifact), self.destination.is_registry());
        let job = Job { acquirer: self.acquirer, events, task, candidate, published, target, to_registry };

        let item = item.with_warnings(candidate.warnings.clone());
        let plan = match job.plan() {
            Ok(plan) => plan,
            Err(error) => return Ok(item.with_error(error)),
        };
        let item = candidate
            .release
            .describe(item)
            .with_warnings([plan.warnings.clone(), candidate.release.warnings()].concat());
        let checked = match Box::pin(job.check(plan)).await {
            Ok(checked) => checked,
            Err(error) => return Ok(item.with_error(error)),
        };
        let item = item.with_warnings(checked.warnings.clone());
        let (mode, execute) = (self.context.config.options.mode, Box::pin(job.execute(&checked)));
        let executed = mode.perform(events, &item.name(), &checked.plan.actions, execute).await;
        Ok(match executed.unwrap_or_else(|| Ok(job.expected_outcome(&checked))) {
            Ok(outcome) => {
                item.with_status(outcome.status).with_placement(outcome.placement).with_warnings(outcome.warnings)
            }
            Err(error) => item.with_error(error),
        })
    }

    async fn candidate(&self, selected: &Selected, published: Option<&Stored>) -> Result<Candidate, Error> {
        match &selected.located {
            Some(located) => Ok((**located).clone()),
            None => locate(self.acquirer, &selected.task, published).await,
        }
    }
}
