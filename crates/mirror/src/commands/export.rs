//! `export`: publishes a set to a store in memory, and writes that out only if every item succeeded.

use std::path::PathBuf;

use logins::Side;
use model::{Address, StoreLocation};
use oci::{Access, BundleWriter};

use super::gpg::Gpg;
use super::overwrite::Inputs;
use super::pipeline;
use super::since::add_sent;
use crate::acquire::{Acquirer, Received};
use crate::context::Context;
use crate::error::{Error, Usage};
use crate::kinds;
use crate::publish::{ExportFailure, FilesystemMirror, Publisher};
use crate::report::{Item, Output, Report};
use crate::resolve::Selected;
use crate::scheduler::Scheduler;
use crate::sources::{Source, Store};
use crate::warning::{Advice, Warning};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExportFormat {
    Bundle,
    FilesystemMirror,
}

#[derive(Debug)]
pub struct ExportOptions {
    pub output: PathBuf,
    pub format: ExportFormat,
    /// Earlier bundles, or the output of `list --json` for the destination.
    pub since: Vec<PathBuf>,
    pub split: Option<u64>,
    /// The key with which `gpg` signs the bundle.
    pub sign: Option<String>,
}

pub async fn export(context: &Context, from: Option<&StoreLocation>, options: &ExportOptions) -> Result<Report, Error> {
    options.check(&Inputs::of(&context.config, from, &options.since))?;
    let (Context { scheduler, events, .. }, path) = (context, &options.output);
    let mut sent = Received::default();
    for file in &options.since {
        add_sent(&context.config, file, &mut sent).await?;
    }
    options.sign.as_deref().map(Gpg::check_key).transpose()?;
    if options.format == ExportFormat::Bundle
        && options.sign.is_none()
        && !context.config.settings.bundle_keys.is_empty()
    {
        events.warn(Warning::new("the bundle is not signed, so `bundle_keys` will refuse it", Advice::SignBundle));
    }
    let source = Source::open(context, from, Side::OnlyRegistry)?;
    let set = pipeline::read_set(context, &source).await?;
    let (cache, writer) = (pipeline::cache(context, Access::Push), BundleWriter::new(sent.zips.clone()));
    let destination = Store::NewBundle(writer.clone());
    let mut acquirer = Acquirer::new(context, &cache, &source, Some(&destination));
    acquirer.received = sent;
    let mut selection = pipeline::select(context, &acquirer, set, &destination).await?;
    if options.format == ExportFormat::FilesystemMirror {
        let is_left_out = |selected: &mut Selected| !matches!(selected.task.address(), Address::Provider(_));
        for Selected { task, .. } in selection.versions.extract_if(.., is_left_out) {
            events
                .warn(format!("`{}` is left out, because a filesystem mirror contains only providers", task.address()));
        }
    }
    let mut report = Publisher::new(context, &acquirer, &destination).publish(selection).await;
    if report.has_failures() {
        return Ok(report);
    }
    let (mode, subject) = (context.config.mode, path.display().to_string());
    let output = match options.format {
        ExportFormat::Bundle => {
            // A release that does not know a kind must refuse the bundle, rather than import only a part of it.
            let format = report
                .items
                .iter()
                .flat_map(|item| &item.address)
                .map(|it| kinds::of(it).bundle_format())
                .fold(1, u32::max);
            let write = async {
                let signer = options.sign.as_deref().map(Gpg::start).transpose().map_err(oci::WriteError::from)?;
                let signature = signer.is_some().then(|| oci::signature_of(path));
                let signer = signer.map(|gpg| Box::new(gpg) as _);
                let written = writer.write(path, options.split, format, context.config.jobs, signer).await?;
                Ok(Output { files: written.files, tar: Some((written.size, written.sha256)), signature })
            };
            mode.perform(events, &subject, &["write the bundle"], write).await
        }
        ExportFormat::FilesystemMirror => match FilesystemMirror::plan(path, &report.items, scheduler).await {
            Ok(mirror) => {
                let write = async {
                    mirror.write(&destination, &cache, scheduler).await?;
                    Ok(Output::of(vec![path.clone()]))
                };
                mode.perform(events, &subject, &["write the filesystem mirror"], write).await
            }
            Err(failure) => Some(Err(failure)),
        },
    };
    match output.transpose() {
        Ok(output) => report.output = output,
        // The zips are read only now, so this is where a damaged one is found.
        Err(failure) => fail_items(&mut report.items, &failure, scheduler),
    }
    Ok(report)
}

/// Fails the items whose packages are at fault, or else all of them.
fn fail_items(items: &mut [Item], failure: &ExportFailure, scheduler: &Scheduler) {
    let ExportFailure { packages, first } = failure;
    let own_error = |item: &Item| item.packages.iter().find_map(|package| packages.get(&package.digest?)).cloned();
    let mut has_culprit = false;
    for item in &mut *items {
        let Some(error) = own_error(item) else { continue };
        scheduler.retract(item, error);
        has_culprit = true;
    }
    // The error is shown only once.
    if let Some((shown, others)) = items.split_first_mut().filter(|_| !has_culprit) {
        scheduler.retract(shown, (**first).clone());
        for item in others {
            *item = item.clone().with_error((**first).clone());
        }
    }
}

impl ExportOptions {
    fn check(&self, inputs: &Inputs) -> Result<(), Error> {
        let (is_bundle, path) = (self.format == ExportFormat::Bundle, self.output.clone());
        // The output is renamed into place, which would replace a pipe or a device instead of writing to it.
        let (is_expected, expected) =
            if is_bundle { (path.is_file(), "regular file") } else { (path.is_dir(), "folder") };
        if path.exists() && !is_expected {
            return Err(Usage::OutputInTheWay { path, expected }.into());
        }
        if is_bundle { inputs.protect_from_bundle(&path, self.split.is_some()) } else { inputs.protect(&path) }
    }
}
